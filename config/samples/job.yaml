# A Job that may be evicted to make room. Its failure policy keeps that from using up its retries.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
spec:
  parallelism: 2
  completions: 16
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
  template:
    metadata:
      annotations:
        gpu-fraction: "0.5"
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: registry.example.com/trainer:5.0
