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
---
# It borrows, so it may be evicted. The failure policy keeps that from counting against backoffLimit.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
spec:
  parallelism: 4
  completions: 16
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
  template:
    metadata:
      labels:
        allot.gpu/queue: research
      annotations:
        gpu-fraction: "0.5"
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: registry.example.com/trainer:5.0
