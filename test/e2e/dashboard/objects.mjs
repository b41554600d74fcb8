// The objects that the tests' clusters are made of.

export const node = (name, gpus, {model = "L4", spec = {}, ready = "True"} = {}) => ({
  apiVersion: "v1", kind: "Node", spec,
  metadata: {name, labels: {"nvidia.com/gpu.product": model, "nvidia.com/gpu.memory": "10240"}},
  status: {allocatable: {"cpu": "8", "memory": "32Gi", "pods": "110", "nvidia.com/gpu": `${gpus}`}, conditions: [{type: "Ready", status: ready}]},
});

export const queue = (name, spec) => ({apiVersion: "allot.gpu/v1alpha1", kind: "Queue", metadata: {name}, spec});

/** The key is NAME or NAMESPACE/NAME. */
export function pod(key, {queue, labels = {}, annotations = {}, limits = {}, spec = {}, status = {}} = {}) {
  const [name, namespace = "default"] = key.split("/").reverse();
  return {
    apiVersion: "v1", kind: "Pod", status,
    metadata: {name, namespace, annotations, labels: {...labels, ...queue && {"allot.gpu/queue": queue}}},
    spec: {containers: [{name: "main", image: "main", resources: {limits}}], ...spec},
  };
}

/** As admission leaves it. Given `on`, a node and a group, it runs there. */
export const share = (key, fraction, {queue, on, spec} = {}) => pod(key, {
  queue, annotations: {"gpu-fraction": `${fraction}`, "allot.gpu/wired-for": "reservation"},
  spec: {schedulerName: "allot", nodeName: on?.[0], ...spec},
  ...on && {labels: {"runai-gpu-group": on[1]}, status: {phase: "Running"}},
});

export const reservation = (nodeName, group) => pod(`kai-resource-reservation/hold-${group}`, {
  labels: {"runai-gpu-group": group}, annotations: {"run.ai/reserve_for_gpu_index": `GPU-${group}`},
  spec: {nodeName}, status: {phase: "Running"},
});

export const times = (count, make) => Array.from({length: count}, (_, i) => make(i));
