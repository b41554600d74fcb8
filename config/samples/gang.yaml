# Three workers that start together or not at all, each on a GPU that no other of them is on.
apiVersion: v1
kind: Pod
metadata:
  name: worker-0
  labels:
    allot.gpu/pod-group: workers
  annotations:
    gpu-fraction: "0.5"
    allot.gpu/min-member: "3"
    allot.gpu/spread: "true"
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: registry.example.com/trainer:5.0
---
apiVersion: v1
kind: Pod
metadata:
  name: worker-1
  labels:
    allot.gpu/pod-group: workers
  annotations:
    gpu-fraction: "0.5"
    allot.gpu/min-member: "3"
    allot.gpu/spread: "true"
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: registry.example.com/trainer:5.0
---
apiVersion: v1
kind: Pod
metadata:
  name: worker-2
  labels:
    allot.gpu/pod-group: workers
  annotations:
    gpu-fraction: "0.5"
    allot.gpu/min-member: "3"
    allot.gpu/spread: "true"
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: registry.example.com/trainer:5.0
