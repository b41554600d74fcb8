# Frameworks take most of a GPU unless they are told not to. ALLOT_GPU_FRACTION is what to tell them, whether or
# not the share is enforced. To have it enforced, add the annotation allot.gpu/enforce: "true".
apiVersion: v1
kind: Pod
metadata:
  name: vllm
  annotations:
    gpu-fraction: "0.5"
spec:
  containers:
    - name: main
      image: registry.example.com/vllm-openai:0.11
      args: [--model, Qwen/Qwen3-1.7B, --gpu-memory-utilization, $(ALLOT_GPU_FRACTION)]
---
# The limit is for each process. Recent releases also take it from the variable PYTORCH_CUDA_ALLOC_CONF, as
# per_process_memory_fraction:$(ALLOT_GPU_FRACTION), which older ones refuse.
apiVersion: v1
kind: Pod
metadata:
  name: pytorch
  annotations:
    gpu-memory: 8Gi
spec:
  containers:
    - name: main
      image: registry.example.com/trainer:5.0
      command:
        - python
        - -c
        - |
          import os, runpy, torch
          torch.cuda.set_per_process_memory_fraction(float(os.environ["ALLOT_GPU_FRACTION"]))
          runpy.run_path("train.py", run_name="__main__")
---
# Older releases call the variable XLA_PYTHON_CLIENT_MEM_FRACTION. JAX refuses to start with both.
apiVersion: v1
kind: Pod
metadata:
  name: jax
  annotations:
    gpu-fraction: "0.25"
spec:
  containers:
    - name: main
      image: registry.example.com/jax-trainer:2.0
      env:
        - name: XLA_CLIENT_MEM_FRACTION
          value: $(ALLOT_GPU_FRACTION)
---
# Each kernel is a process, so none may take the whole share ahead of need. With the agent, the pod gives its
# share back after two hours with no use of the GPU. Keep the notebooks on a volume.
apiVersion: v1
kind: Pod
metadata:
  name: jupyter
  annotations:
    gpu-memory: 6Gi
    allot.gpu/idle-timeout: 2h
spec:
  containers:
    - name: main
      image: registry.example.com/notebook:2.1
      env:
        - name: XLA_PYTHON_CLIENT_PREALLOCATE
          value: "false"
        - name: TF_FORCE_GPU_ALLOW_GROWTH
          value: "true"
      ports:
        - containerPort: 8888
