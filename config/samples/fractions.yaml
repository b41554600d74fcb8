# Ways to ask for part of a GPU. These fit two nodes of four GPUs of 24 GiB.
# Half a GPU, and a quarter.
apiVersion: v1
kind: Pod
metadata:
  name: chat
  annotations:
    gpu-fraction: "0.5"
spec:
  containers:
    - name: main
      image: registry.example.com/chat:1.4
---
apiVersion: v1
kind: Pod
metadata:
  name: notebook
  annotations:
    gpu-fraction: "0.25"
spec:
  containers:
    - name: main
      image: registry.example.com/notebook:2.1
---
# By memory. A bare number is MiB.
apiVersion: v1
kind: Pod
metadata:
  name: embedder
  annotations:
    gpu-memory: 6Gi
spec:
  containers:
    - name: main
      image: registry.example.com/embedder:3.0
---
# These two go on the same GPU.
apiVersion: v1
kind: Pod
metadata:
  name: detector
  annotations:
    gpu-fraction: "0.4"
    allot.gpu/share-with: video
spec:
  containers:
    - name: main
      image: registry.example.com/detector:1.2
---
apiVersion: v1
kind: Pod
metadata:
  name: tracker
  annotations:
    gpu-fraction: "0.3"
    allot.gpu/share-with: video
spec:
  containers:
    - name: main
      image: registry.example.com/tracker:1.2
---
# Half of each of two GPUs on one node.
apiVersion: v1
kind: Pod
metadata:
  name: tuner
  annotations:
    gpu-fraction: "0.5"
    gpu-fraction-num-devices: "2"
spec:
  containers:
    - name: main
      image: registry.example.com/tuner:0.9
---
# A whole GPU, placed with the rest.
apiVersion: v1
kind: Pod
metadata:
  name: trainer
spec:
  schedulerName: allot
  containers:
    - name: main
      image: registry.example.com/trainer:5.0
      resources:
        limits:
          nvidia.com/gpu: 1
