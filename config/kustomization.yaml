# Install:    kubectl apply -k config/
# Uninstall:  kubectl delete -f config/manifests/
#
# `kubectl delete -k` would also take manifests/kept/: the CRDs, and the reservations under running pods.
# The manifests are rendered from the chart; for other settings, use the chart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - manifests/kept/kept.yaml
  - manifests/allot.yaml
configurations:
  - image-fields.yaml
