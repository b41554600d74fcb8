# The operator's image. Reservation pods run it too, unless settings.reservation.image names another.
image: allot:0.1.0
imagePullPolicy: IfNotPresent
# Names of Secrets, which must exist in both settings.namespace and settings.reservation.namespace.
imagePullSecrets: []
replicas: 2
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}

# For the operator and kube-scheduler alike.
priorityClassName: ""
nodeSelector: {}
tolerations: []

# Run the operator on its node's network, for control planes that cannot reach pods (EKS with an overlay CNI).
hostNetwork: false
# Leave user and group IDs to OpenShift. With Helm this is also switched on where its API is found.
openShift: false

# The stock kube-scheduler that calls Allot. Left out when settings.scheduler is kai.
kubeScheduler:
  repository: registry.k8s.io/kube-scheduler
  tag: ""  # Empty for the cluster's own version.
  replicas: 2
  qps: 1000
  burst: 2000
  featureGates: {}  # Those that your cluster's own scheduler has, such as DynamicResourceAllocation: true.
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}

# A DaemonSet that measures what each pod does with its GPUs. It sees the node's processes (hostPID).
agent:
  enabled: false
  nodeSelector: {}  # Empty for the nodes that NVIDIA's GPU Operator or feature discovery has found GPUs on.
  tolerations: [{operator: Exists}]
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}

# With Fail, no other scheduler allocates a GPU through DRA while Allot is down, so none can overfill a shared one.
allocationFailurePolicy: Ignore

# Have cert-manager issue the certificates, instead of Allot's own CA.
certManager:
  enabled: false

kai:
  # With settings.scheduler kai, this user may write what Allot writes, so that one can switch back.
  binderUser: system:serviceaccount:kai-scheduler:binder

# A ServiceMonitor, a PodMonitor for the agent and alert rules, for the Prometheus operator.
monitoring:
  enabled: false
  labels: {}  # What your Prometheus selects them by.

# The operator's settings file.
settings:
  scheduler: allot  # Or kai: KAI Scheduler decides, and Allot admits and binds.
  takeOverSchedulers: [default-scheduler, kai-scheduler, volcano, hami-scheduler]
  queueSources: [allot]  # Add kai or volcano to replace that scheduler, and to read its Queues.
  namespace: allot-system  # Where Allot runs, whichever namespace holds the Helm release.
  backend: reservation  # Or hami, volcano, dra or auto.
  policy: fragmentation
  podGroupDeviceSpread: false
  runtimeClassName: nvidia
  deviceInjection: auto  # As the GPU Operator's ClusterPolicy says; or uuid, cdi or nri.
  cdi: false
  tolerateGpuTaint: true
  memoryLimitVariable: false
  blockVisibleDevices: false
  enforce: false  # Cap every share, and place shares only on nodes that can.
  overuse: report  # Or evict, for a pod that the agent sees above its share.
  reservation:
    namespace: kai-resource-reservation
    serviceAccount: allot-reservation
    priorityClassName: allot-reservation
    runtimeClassName: nvidia
    timeout: 40s
    lostDeadline: 5m
    memory: 128Mi
    headroom: 0
  vgpu:
    trustHealth: true
  volcano:
    memoryFactor: 1
    multiContainer: false
  hami:
    memoryFactor: 1
    defaultMemory: 0
    defaultCores: 0
  dra:
    drivers: [gpu.nvidia.com, gpu.amd.com, gpu.intel.com]
  backfill: true  # Lend out the room that is kept for a pod that has waited long.
  maxGracePeriod: 10m
  defrag:
    enabled: false  # Move running pods to make room for a waiting one.
    after: 30s
    movesPerHour: 60
  fairShare:
    halfLife: 0s  # Of past use, such as 7d. With 0s it does not count.
  allGpuPods:
    enabled: false
    exceptNamespaces: [kube-system, gpu-operator, nvidia-gpu-operator]
  gang:
    deadline: 120s
    starvationAfter: 5m  # For single pods too. settings.starvationAfter overrides it.
  autoscaling:
    enabled: false
    namespace: allot-placeholders
  agent:
    namespace: allot-agent
    listen: ":9445"
    interval: 5s
    quietPeriod: 10m
  lease:
    duration: 15s
  listen:
    webhook: ":9443"
    extender: ":9444"
    health: ":8081"
    drainDelay: 2s
  tls:
    extraHosts: []
    lifetime: 2160h
  log:
    level: info
    format: json
