# Two pods on one ResourceClaim. Allot counts its device once.
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: shared-gpu
spec:
  devices:
    requests:
      - name: gpu
        exactly:
          deviceClassName: gpu.nvidia.com
---
apiVersion: v1
kind: Pod
metadata:
  name: dra-detector
spec:
  schedulerName: allot
  resourceClaims:
    - name: gpu
      resourceClaimName: shared-gpu
  containers:
    - name: main
      image: registry.example.com/detector:1.2
      resources:
        claims:
          - name: gpu
---
apiVersion: v1
kind: Pod
metadata:
  name: dra-tracker
spec:
  schedulerName: allot
  resourceClaims:
    - name: gpu
      resourceClaimName: shared-gpu
  containers:
    - name: main
      image: registry.example.com/tracker:1.2
      resources:
        claims:
          - name: gpu
