apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: department}
spec:
  resources:
    gpu: {quota: 4, limit: -1, overQuotaWeight: 1}
    cpu: {quota: -1, limit: -1, overQuotaWeight: 1}
    memory: {quota: -1, limit: -1, overQuotaWeight: 1}
---
apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: analytics}
spec:
  parentQueue: department
  priority: 200
  reclaimMinRuntime: 5m
  resources:
    gpu: {quota: 0.5, limit: 2.5, overQuotaWeight: 2}
    cpu: {quota: 1500, limit: -1, overQuotaWeight: 2}
    memory: {quota: 0, limit: 64000, overQuotaWeight: 2}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: root}
spec: {weight: 1}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: batch}
spec:
  parent: root
  weight: 3
  reclaimable: false
  deserved: {nvidia.com/gpu: 2, cpu: 500m}
  capability: {nvidia.com/gpu: 8, memory: 64Gi, volcano.sh/vgpu-memory: 40000}
