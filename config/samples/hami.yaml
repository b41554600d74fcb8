# HAMi's syntax. On HAMi's device plugin the limits are enforced inside the container.
apiVersion: v1
kind: Pod
metadata:
  name: hami-chat
spec:
  containers:
    - name: main
      image: registry.example.com/chat:1.4
      resources:
        limits:
          nvidia.com/gpu: 1
          nvidia.com/gpumem: 8192
          nvidia.com/gpucores: 30
---
apiVersion: v1
kind: Pod
metadata:
  name: hami-embedder
spec:
  containers:
    - name: main
      image: registry.example.com/embedder:3.0
      resources:
        limits:
          nvidia.com/gpu: 1
          nvidia.com/gpumem-percentage: 25
