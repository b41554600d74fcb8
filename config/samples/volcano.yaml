# Volcano's syntax. The two replicas ask for spread, so they never share a physical GPU.
apiVersion: v1
kind: Pod
metadata:
  name: volcano-chat-0
  labels:
    allot.gpu/pod-group: volcano-chat
  annotations:
    volcano.sh/vgpu-podgroup-policy: spread
spec:
  containers:
    - name: main
      image: registry.example.com/chat:1.4
      resources:
        limits:
          volcano.sh/vgpu-number: 1
          volcano.sh/vgpu-memory: 4096
          volcano.sh/vgpu-cores: 25
---
apiVersion: v1
kind: Pod
metadata:
  name: volcano-chat-1
  labels:
    allot.gpu/pod-group: volcano-chat
  annotations:
    volcano.sh/vgpu-podgroup-policy: spread
spec:
  containers:
    - name: main
      image: registry.example.com/chat:1.4
      resources:
        limits:
          volcano.sh/vgpu-number: 1
          volcano.sh/vgpu-memory: 4096
          volcano.sh/vgpu-cores: 25
