# Two teams divide eight GPUs. Each may borrow what the other leaves idle, until its owner needs it.
apiVersion: allot.gpu/v1alpha1
kind: Queue
metadata:
  name: company
spec:
  quota:
    gpu: 8
---
apiVersion: allot.gpu/v1alpha1
kind: Queue
metadata:
  name: serving
spec:
  parent: company
  quota:
    gpu: "5.5"
  weight: 2
---
apiVersion: allot.gpu/v1alpha1
kind: Queue
metadata:
  name: research
spec:
  parent: company
  quota:
    gpu: "2.5"
  limit:
    gpu: 6
    memory: 256Gi
  minRuntime: 10m
  namespaces: [default]
---
apiVersion: v1
kind: Pod
metadata:
  name: ranker
  labels:
    allot.gpu/queue: serving
  annotations:
    gpu-fraction: "0.5"
spec:
  containers:
    - name: main
      image: registry.example.com/ranker:2.3
---
apiVersion: v1
kind: Pod
metadata:
  name: experiment
  labels:
    allot.gpu/queue: research
  annotations:
    gpu-fraction: "0.75"
spec:
  containers:
    - name: main
      image: registry.example.com/trainer:5.0
