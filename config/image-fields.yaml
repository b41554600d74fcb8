# Lets kustomize's `images` also reach the reservation pods' image. Overlays inherit this.
images:
  - {kind: ConfigMap, path: data/allot-reservation-image}
