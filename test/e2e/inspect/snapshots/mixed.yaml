# One node of each backend, with pods that run and pods that wait.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: a100-0
    labels: {nvidia.com/gpu.product: NVIDIA-A100, nvidia.com/gpu.memory: "40960"}
  status:
    allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "3"}
- apiVersion: v1
  kind: Node
  metadata:
    name: a100-1
    labels: {nvidia.com/gpu.product: NVIDIA-A100, nvidia.com/gpu.memory: "40960"}
  spec:
    taints: [{key: team, value: speech, effect: NoSchedule}]
  status:
    allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "1"}
- apiVersion: v1
  kind: Node
  metadata:
    name: hami-0
    annotations:
      hami.io/node-nvidia-register: >-
        [{"id":"GPU-51c0ffee-0001","count":10,"devmem":24576,"devcore":100,"type":"NVIDIA L4","health":true},
        {"id":"GPU-62d1aaff-0002","count":10,"devmem":24576,"devcore":100,"type":"NVIDIA L4","health":false},
        {"id":"GPU-73e2bb00-0003","count":7,"devmem":24576,"devcore":100,"type":"NVIDIA A30","mode":"mig","health":true}]
  status:
    allocatable: {cpu: "32", memory: 256Gi, pods: "110", nvidia.com/gpu: "27"}
- apiVersion: v1
  kind: Node
  metadata: {name: dra-0}
  status:
    allocatable: {cpu: "32", memory: 256Gi, pods: "110"}
- apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  metadata: {name: dra-0-gpus}
  spec:
    driver: gpu.nvidia.com
    nodeName: dra-0
    pool: {name: dra-0, generation: 1, resourceSliceCount: 1}
    devices:
    - name: gpu-0
      attributes: {type: {string: gpu}, uuid: {string: GPU-84f3cc11-0004}, productName: {string: NVIDIA H100}}
      capacity: {memory: {value: 80Gi}}
- apiVersion: resource.k8s.io/v1
  kind: ResourceClaim
  metadata: {name: llm, namespace: serving}
  status:
    allocation:
      devices:
        results: [{request: gpu, driver: gpu.nvidia.com, pool: dra-0, device: gpu-0}]
- apiVersion: allot.gpu/v1alpha1
  kind: Queue
  metadata: {name: research}
  spec: {quota: {gpu: "3"}}
- apiVersion: allot.gpu/v1alpha1
  kind: Queue
  metadata: {name: vision}
  spec: {parent: research, quota: {gpu: "2"}}
- apiVersion: allot.gpu/v1alpha1
  kind: Queue
  metadata: {name: serving}
  spec: {quota: {gpu: "1"}, limit: {gpu: "2"}}
- apiVersion: v1
  kind: Pod
  metadata:
    name: reservation-g1
    namespace: kai-resource-reservation
    labels: {runai-gpu-group: g1}
    annotations: {run.ai/reserve_for_gpu_index: GPU-1a2b3c4d-0005}
  spec: {nodeName: a100-0, containers: [{name: hold, resources: {limits: {nvidia.com/gpu: "1"}}}]}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: reservation-g2
    namespace: kai-resource-reservation
    labels: {runai-gpu-group: g2}
    annotations: {run.ai/reserve_for_gpu_index: GPU-2b3c4d5e-0006}
  spec: {nodeName: a100-0, containers: [{name: hold, resources: {limits: {nvidia.com/gpu: "1"}}}]}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: notebook
    namespace: ml
    labels: {runai-gpu-group: g1, allot.gpu/queue: vision}
    annotations: {gpu-fraction: "0.6", allot.gpu/wired-for: reservation}
  spec: {schedulerName: allot, nodeName: a100-0, containers: [{name: main}]}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: probe
    namespace: ml
    labels: {runai-gpu-group: g1, allot.gpu/queue: vision}
    annotations: {gpu-fraction: "0.004", allot.gpu/wired-for: reservation}
  spec: {schedulerName: allot, nodeName: a100-0, containers: [{name: main}]}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: embedder
    namespace: serving
    labels: {runai-gpu-group: g2, allot.gpu/queue: serving}
    annotations: {gpu-memory: 25Gi, allot.gpu/wired-for: reservation}
  spec: {schedulerName: allot, nodeName: a100-0, containers: [{name: main}]}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {name: render, namespace: batch}
  spec: {nodeName: a100-0, containers: [{name: main, resources: {limits: {nvidia.com/gpu: "1"}}}]}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: labeller
    namespace: ml
    labels: {allot.gpu/queue: vision}
    annotations:
      allot.gpu/wired-for: hami
      hami.io/vgpu-devices-allocated: "GPU-51c0ffee-0001,NVIDIA,6144,25:;"
  spec:
    schedulerName: allot
    nodeName: hami-0
    containers:
    - name: main
      resources: {limits: {nvidia.com/gpu: "1", nvidia.com/gpumem: "6144", nvidia.com/gpucores: "25"}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: llm
    namespace: serving
    labels: {allot.gpu/queue: serving}
  spec:
    schedulerName: allot
    nodeName: dra-0
    resourceClaims: [{name: gpu, resourceClaimName: llm}]
    containers: [{name: main}]
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: trainer
    namespace: ml
    labels: {allot.gpu/queue: vision}
    annotations: {gpu-fraction: "0.7", allot.gpu/wired-for: reservation}
  spec: {schedulerName: allot, containers: [{name: main}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: ranker
    namespace: serving
    labels: {allot.gpu/queue: serving}
    annotations: {gpu-fraction: "0.39", allot.gpu/wired-for: reservation}
  spec: {schedulerName: allot, containers: [{name: main}]}
