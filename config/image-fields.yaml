# Lets kustomize's `images` also reach the variable that names the reservation pods' image.
images:
  - {kind: Deployment, path: "spec/template/spec/containers[]/env[]/value"}
