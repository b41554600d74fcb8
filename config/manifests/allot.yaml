# Made by hack/render-manifests from config/chart. Do not edit.
---
# Source: allot/templates/namespaces.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: allot-system
  labels:
    app.kubernetes.io/part-of: allot
    pod-security.kubernetes.io/enforce: restricted
---
# Source: allot/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: allot
  namespace: allot-system
  labels:
    app.kubernetes.io/part-of: allot
---
# Source: allot/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: allot
  labels:
    app.kubernetes.io/part-of: allot
rules:
  - {apiGroups: [""], resources: [pods, nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods/binding, pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [namespaces, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [scheduling.run.ai], resources: [bindrequests], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [scheduling.run.ai], resources: [bindrequests/status], verbs: [patch]}
  - {apiGroups: [allot.gpu], resources: [queues], verbs: [get, list, watch]}
  - {apiGroups: [allot.gpu], resources: [queues/status], verbs: [patch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  # Dynamic resource allocation.
  - {apiGroups: [resource.k8s.io], resources: [resourceslices, deviceclasses, devicetaintrules], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status], verbs: [patch]}
  # Volumes that wait for their first consumer.
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, patch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, patch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}
  # Volcano's network domains.
  - {apiGroups: [topology.volcano.sh], resources: [hypernodes], verbs: [list, watch]}
  # The sizes of gangs.
  - apiGroups: [scheduling.volcano.sh, scheduling.run.ai, scheduling.x-k8s.io, scheduling.k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch]
  - {apiGroups: [scheduling.k8s.io], resources: [workloads], verbs: [list, watch]}
  - {apiGroups: [batch.volcano.sh], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list, watch]}
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs, tfjobs, xgboostjobs, jaxjobs, mpijobs, paddlejobs]
    verbs: [list, watch]
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [list, watch]}
  # Which namespaces Kueue admits work in.
  - {apiGroups: [kueue.x-k8s.io], resources: [localqueues], verbs: [list, watch]}
  # From Kubernetes 1.36, for changing a claim's allocation.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/binding], verbs: [update, patch]}
  # Who may read /metrics.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  # How the GPU Operator has set the nodes up.
  - {apiGroups: [nvidia.com], resources: [clusterpolicies], verbs: [list, watch]}
  # The webhooks' caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [allot]
    verbs: [get, list, watch, update, patch]
---
# Source: allot/templates/rbac.yaml
# Read-only even for namespace admins: creating a BindRequest amounts to binding a pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: allot-viewer
  labels:
    app.kubernetes.io/part-of: allot
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [scheduling.run.ai], resources: [bindrequests], verbs: [get, list, watch]}
  - {apiGroups: [allot.gpu], resources: [queues], verbs: [get, list, watch]}
---
# Source: allot/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: allot-metrics-reader
  labels:
    app.kubernetes.io/part-of: allot
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
# Source: allot/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: allot
  labels:
    app.kubernetes.io/part-of: allot
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "allot"}
subjects:
  - {kind: ServiceAccount, name: allot, namespace: allot-system}
---
# Source: allot/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: allot
  namespace: allot-system
  labels:
    app.kubernetes.io/part-of: allot
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [allot-ca, allot-tls, allot-scheduler-tls]
    verbs: [get, list, watch, update, patch]
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [allot], verbs: [get, update]}
  # The history of GPU time.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [allot-usage, allot-usage-0, allot-usage-1, allot-usage-2, allot-usage-3, allot-usage-4, allot-usage-5, allot-usage-6, allot-usage-7, allot-usage-8, allot-usage-9, allot-usage-10, allot-usage-11, allot-usage-12, allot-usage-13]
    verbs: [get, update]
  # RBAC cannot limit a create by name.
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
# Source: allot/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: allot-pods
  namespace: kai-resource-reservation
  labels:
    app.kubernetes.io/part-of: allot
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
---
# Source: allot/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: allot
  namespace: allot-system
  labels:
    app.kubernetes.io/part-of: allot
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "allot"}
subjects:
  - {kind: ServiceAccount, name: allot, namespace: allot-system}
---
# Source: allot/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: allot-pods
  namespace: kai-resource-reservation
  labels:
    app.kubernetes.io/part-of: allot
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "allot-pods"}
subjects:
  - {kind: ServiceAccount, name: allot, namespace: allot-system}
---
# Source: allot/templates/reservation.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: allot-reservation
  labels:
    app.kubernetes.io/part-of: allot
description: Reservation pods hold GPUs that other pods are using, so no scheduler may preempt them.
value: 1000000000
preemptionPolicy: Never
---
# Source: allot/templates/reservation.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: allot-reservation
  namespace: kai-resource-reservation
  labels:
    app.kubernetes.io/part-of: allot
---
# Source: allot/templates/reservation.yaml
# The policy allot-reservation narrows this to what a reservation reports.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: allot-reservation
  namespace: kai-resource-reservation
  labels:
    app.kubernetes.io/part-of: allot
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, patch]}
---
# Source: allot/templates/reservation.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: allot-reservation
  namespace: kai-resource-reservation
  labels:
    app.kubernetes.io/part-of: allot
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "allot-reservation"}
subjects:
  - {kind: ServiceAccount, name: allot-reservation, namespace: kai-resource-reservation}
---
# Source: allot/templates/reservation.yaml
# An uninstall deletes the reservations' account. That is the moment to warn.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: allot-uninstall
  labels:
    app.kubernetes.io/part-of: allot
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kai-resource-reservation}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [serviceaccounts]
        resourceNames: [allot-reservation]
        operations: [DELETE]
  validations:
    - expression: "false"
      message: >-
        if GPUs are still shared, their pods keep running, but nothing will release the reservations;
        delete the namespace kai-resource-reservation once those pods have ended
---
# Source: allot/templates/reservation.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: allot-uninstall
  labels:
    app.kubernetes.io/part-of: allot
spec: {policyName: allot-uninstall, validationActions: [Warn]}
---
# Source: allot/templates/operator.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: allot
  namespace: allot-system
  labels:
    app.kubernetes.io/part-of: allot
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: allot}
---
# Source: allot/templates/operator.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: allot
  namespace: allot-system
  labels:
    app.kubernetes.io/part-of: allot
data:
  # The setting reservation.image, where kustomize's `images` can reach it.
  allot-reservation-image: "allot:0.1.0"
  settings.yaml: |
    agent:
      interval: 5s
      listen: :9445
      namespace: allot-agent
      quietPeriod: 10m
    allGpuPods:
      enabled: false
      exceptNamespaces:
      - kube-system
      - gpu-operator
      - nvidia-gpu-operator
    autoscaling:
      enabled: false
      namespace: allot-placeholders
    backend: reservation
    backfill: true
    blockVisibleDevices: false
    cdi: false
    defrag:
      after: 30s
      enabled: false
      movesPerHour: 60
    deviceInjection: auto
    dra:
      drivers:
      - gpu.nvidia.com
      - gpu.amd.com
      - gpu.intel.com
    enforce: false
    fairShare:
      halfLife: 0s
    gang:
      deadline: 120s
      starvationAfter: 5m
    hami:
      defaultCores: 0
      defaultMemory: 0
      memoryFactor: 1
    lease:
      duration: 15s
    listen:
      drainDelay: 2s
      extender: :9444
      health: :8081
      webhook: :9443
    log:
      format: json
      level: info
    maxGracePeriod: 10m
    memoryLimitVariable: false
    namespace: allot-system
    overuse: report
    podGroupDeviceSpread: false
    policy: fragmentation
    queueSources:
    - allot
    reservation:
      headroom: 0
      imagePullSecrets: []
      lostDeadline: 5m
      memory: 128Mi
      namespace: kai-resource-reservation
      priorityClassName: allot-reservation
      runtimeClassName: nvidia
      serviceAccount: allot-reservation
      timeout: 40s
    runtimeClassName: nvidia
    scheduler: allot
    takeOverSchedulers:
    - default-scheduler
    - kai-scheduler
    - volcano
    - hami-scheduler
    tls:
      extraHosts: []
      lifetime: 2160h
    tolerateGpuTaint: true
    vgpu:
      trustHealth: true
    volcano:
      memoryFactor: 1
      multiContainer: false
---
# Source: allot/templates/operator.yaml
apiVersion: v1
kind: Service
metadata:
  name: allot
  namespace: allot-system
  labels:
    app.kubernetes.io/part-of: allot
    app.kubernetes.io/name: allot
spec:
  selector: {app.kubernetes.io/name: allot}
  ports:
    - {name: webhook, port: 9443, targetPort: webhook}
    - {name: extender, port: 9444, targetPort: extender}
---
# Source: allot/templates/operator.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: allot
  namespace: allot-system
  labels:
    app.kubernetes.io/part-of: allot
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: allot}
  template:
    metadata:
      labels: {app.kubernetes.io/name: allot, app.kubernetes.io/part-of: allot}
      annotations:
        checksum/settings: "62868580c9cf628e7b1876c7a201b8cdcec9bf98241d53c80f21096cbf496e4e"
    spec:
      serviceAccountName: allot
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: allot}
      containers:
        - name: allot
          image: "allot:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [run, --settings, /etc/allot/settings.yaml, --set, reservation.image=$(RESERVATION_IMAGE)]
          env:
            - name: RESERVATION_IMAGE
              valueFrom: {configMapKeyRef: {name: allot, key: allot-reservation-image}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # Replies are handled in batches, and with the default of 7 a batch's blocks are not kept for the next.
            - name: GLIBC_TUNABLES
              value: glibc.malloc.tcache_count=256
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: extender, containerPort: 9444}
            - {name: health, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/allot, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: allot}
---
# Source: allot/templates/scheduler.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: allot-scheduler
  namespace: allot-system
  labels:
    app.kubernetes.io/part-of: allot
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: allot-scheduler}
---
# Source: allot/templates/scheduler.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: allot-scheduler
  namespace: allot-system
  labels:
    app.kubernetes.io/part-of: allot
---
# Source: allot/templates/scheduler.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: allot-scheduler
  namespace: allot-system
  labels:
    app.kubernetes.io/part-of: allot
data:
  scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    clientConnection: {qps: 1000, burst: 2000}
    leaderElection: {leaderElect: true, resourceNamespace: allot-system, resourceName: allot-scheduler}
    percentageOfNodesToScore: 100
    # Allot fits, packs and evicts, so it must see full nodes too. Under the second name it also allocates the claim.
    profiles:
      - schedulerName: allot
        plugins:
          multiPoint:
            disabled: [{name: DefaultPreemption}, {name: NodeResourcesBalancedAllocation}]
          filter:
            disabled: [{name: NodeResourcesFit}]
          score:
            disabled: [{name: NodeResourcesFit}]
      - schedulerName: allot-shares
        plugins:
          multiPoint:
            disabled: [{name: DefaultPreemption}, {name: NodeResourcesBalancedAllocation}, {name: DynamicResources}]
          filter:
            disabled: [{name: NodeResourcesFit}]
          score:
            disabled: [{name: NodeResourcesFit}]
    # Two entries, so that a hung filter does not wait out a gang's timeout.
    extenders:
      - urlPrefix: https://allot.allot-system.svc:9444
        filterVerb: filter
        prioritizeVerb: prioritize
        weight: 1  # Below that of a pod's own preferences.
        httpTimeout: 5s
        nodeCacheCapable: true
        enableHTTPS: true
        tlsConfig: {caFile: /etc/allot-tls/ca.crt, certFile: /etc/allot-tls/tls.crt, keyFile: /etc/allot-tls/tls.key}
      - urlPrefix: https://allot.allot-system.svc:9444
        bindVerb: bind
        httpTimeout: 120s
        nodeCacheCapable: true
        enableHTTPS: true
        tlsConfig: {caFile: /etc/allot-tls/ca.crt, certFile: /etc/allot-tls/tls.crt, keyFile: /etc/allot-tls/tls.key}
---
# Source: allot/templates/scheduler.yaml
# The built-in roles follow the cluster's version, as the image does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: allot-scheduler
  labels:
    app.kubernetes.io/part-of: allot
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
  - {kind: ServiceAccount, name: allot-scheduler, namespace: allot-system}
---
# Source: allot/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: allot-scheduler-volumes
  labels:
    app.kubernetes.io/part-of: allot
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
  - {kind: ServiceAccount, name: allot-scheduler, namespace: allot-system}
---
# Source: allot/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: allot-scheduler
  namespace: allot-system
  labels:
    app.kubernetes.io/part-of: allot
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [allot-scheduler]
    verbs: [get, update]
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
# Source: allot/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: allot-scheduler
  namespace: allot-system
  labels:
    app.kubernetes.io/part-of: allot
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "allot-scheduler"}
subjects:
  - {kind: ServiceAccount, name: allot-scheduler, namespace: allot-system}
---
# Source: allot/templates/scheduler.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: allot-scheduler
  namespace: allot-system
  labels:
    app.kubernetes.io/part-of: allot
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: allot-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: allot-scheduler, app.kubernetes.io/part-of: allot}
      annotations:
        checksum/config: "745b08b44fffb7ff5f0744a47d4a3c05740b216985f96ccaf96397865e316f01"
    spec:
      serviceAccountName: allot-scheduler
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: allot-scheduler}
      containers:
        - name: kube-scheduler
          image: registry.k8s.io/kube-scheduler:v1.34.3
          command: [kube-scheduler]
          args:
            - --config=/etc/allot-scheduler/scheduler.yaml
            - --authentication-skip-lookup
          ports:
            - {name: https, containerPort: 10259}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/allot-scheduler, readOnly: true}
            - {name: tls, mountPath: /etc/allot-tls, readOnly: true}
      volumes:
        - name: config
          configMap: {name: allot-scheduler}
        # The pod waits until the operator, or cert-manager, has made this.
        - name: tls
          secret: {secretName: allot-scheduler-tls}
---
# Source: allot/templates/guards.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: allot-pods
  labels:
    app.kubernetes.io/part-of: allot
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kai-resource-reservation]}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status], operations: [UPDATE]}
  matchConditions:
    - name: not-the-binder
      expression: >-
        !(request.userInfo.username in ['system:serviceaccount:allot-system:allot'])
    - name: metadata-changes
      expression: >-
        object.metadata.?annotations != oldObject.metadata.?annotations ||
        object.metadata.?labels != oldObject.metadata.?labels
  variables:
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    - name: newAnnotations
      expression: object.metadata.?annotations.orValue({})
    - name: changedAnnotations
      expression: >-
        variables.newAnnotations.filter(k, variables.oldAnnotations[?k] != variables.newAnnotations[?k]) +
        variables.oldAnnotations.filter(k, !(k in variables.newAnnotations))
    - name: oldLabels
      expression: oldObject.metadata.?labels.orValue({})
    - name: newLabels
      expression: object.metadata.?labels.orValue({})
    - name: changedLabels
      expression: >-
        variables.newLabels.filter(k, variables.oldLabels[?k] != variables.newLabels[?k]) +
        variables.oldLabels.filter(k, !(k in variables.newLabels))
    - name: ours
      expression: object.spec.?schedulerName.orValue('') in ['allot', 'allot-shares']
    - name: usesAllot
      expression: >-
        variables.ours ||
        ['gpu-fraction', 'gpu-memory', 'allot.gpu/wired-for', 'allot.gpu/terms'].exists(k,
        k in variables.oldAnnotations || k in variables.newAnnotations)
    - name: request
      expression: >-
        variables.changedAnnotations.filter(k, k in ['gpu-fraction', 'gpu-memory', 'gpu-fraction-num-devices', 'gpu-fraction-container-name'] ||
        k.matches('^nvidia.com/container[.].*[.]gpu-memory[.]') ||
        (variables.usesAllot && k.startsWith('nvidia.com/container.')))
    - name: namespaceQueue
      expression: >-
        namespaceObject.metadata.?labels[?'allot.gpu/queue'].orValue('') != '' ?
        namespaceObject.metadata.labels['allot.gpu/queue'] :
        namespaceObject.metadata.?annotations[?'allot.gpu/queue'].orValue('')
    # A pod that waits may be put in another queue: where its namespace gives one, only in that.
    - name: mayMove
      expression: >-
        variables.ours && oldObject.spec.?nodeName.orValue('') == '' && (variables.namespaceQueue == '' ||
        variables.newLabels[?'allot.gpu/queue'].orValue('') == variables.namespaceQueue)
    # The vGPU plugins keep their work list, time and phase. Kueue counts a group while it holds the pods back.
    - name: stamps
      expression: >-
        variables.changedAnnotations.filter(k, (k.startsWith('allot.gpu/') && k != 'allot.gpu/preemptible') ||
        k.startsWith('nvidia.cdi.k8s.io') ||
        k in ['hami.io/vgpu-devices-allocated', 'hami.io/vgpu-node', 'volcano.sh/vgpu-ids-new',
        'volcano.sh/vgpu-node', 'volcano.sh/vgpu-podgroup-policy', 'volcano.sh/vgpu-mode', 'nvidia.com/vgpu-mode',
        'hami.io/gpu-scheduler-policy', 'hami.io/node-scheduler-policy', 'runai/shared-gpu-configmap'] ||
        (variables.ours && !variables.mayMove && k == 'scheduling.volcano.sh/queue-name') ||
        (variables.ours && k in ['kueue.x-k8s.io/pod-group-total-count', 'kueue.x-k8s.io/pod-group-fast-admission'] &&
        size(oldObject.spec.?schedulingGates.orValue([])) == 0)) +
        variables.changedLabels.filter(k, k.startsWith('runai-gpu-group/') ||
        k in ['runai-gpu-group', 'allot.gpu/pod-group'] ||
        (!variables.mayMove && (k == 'allot.gpu/queue' ||
        (variables.ours && k in ['kai.scheduler/queue', 'volcano.sh/queue-name']))))
  validations:
    - expression: size(variables.request) == 0
      messageExpression: >-
        'the annotation ' + variables.request[0] + ' is fixed when a pod is created; create a new pod instead'
      reason: Forbidden
    - expression: "!variables.usesAllot || size(variables.stamps) == 0"
      messageExpression: >-
        'only Allot may add, change or remove ' + variables.stamps[0] + ' on a pod that exists'
      reason: Forbidden
---
# Source: allot/templates/guards.yaml
# Where a namespace gives a queue, no GPU pod gets past admission, or through it on an old idea of the namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: allot-teams
  labels:
    app.kubernetes.io/part-of: allot
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [allot-system, kai-resource-reservation, allot-placeholders]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  variables:
    - name: namespaceQueue
      expression: >-
        namespaceObject.metadata.?labels[?'allot.gpu/queue'].orValue('') != '' ?
        namespaceObject.metadata.labels['allot.gpu/queue'] :
        namespaceObject.metadata.?annotations[?'allot.gpu/queue'].orValue('')
    - name: free
      expression: >-
        variables.namespaceQueue == '' || !(object.metadata.?annotations.orValue({}).exists(k,
        k in ['gpu-fraction', 'gpu-memory'] || k.matches('^nvidia.com/container[.].*[.]gpu-memory[.](request|limit)$')) ||
        (size(object.spec.?resourceClaims.orValue([])) > 0 ||
        [object.spec.?containers.orValue([]), object.spec.?initContainers.orValue([])].exists(containers,
        containers.exists(c, dyn(c).?resources.?limits.orValue({}).exists(k,
        k.matches('^(nvidia[.]com/(gpu|mig-)|volcano[.]sh/vgpu-|deviceclass[.]resource[.]kubernetes[.]io/)') &&
        string(dyn(c).resources.limits[k]) != '0')))))
    - name: defaults
      expression: >-
        (['queue=' + variables.namespaceQueue] +
        ['backend', 'enforce', 'idle-timeout', 'isolation'].map(k, k + '=' +
        (k == 'backend' && namespaceObject.metadata.?labels[?'allot.gpu/backend'].hasValue() ?
        namespaceObject.metadata.labels['allot.gpu/backend'] :
        namespaceObject.metadata.?annotations[?('allot.gpu/' + k)].orValue(''))).filter(pair, !pair.endsWith('='))).join(',')
  validations:
    - expression: variables.free || object.spec.?schedulerName.orValue('') in ['allot', 'allot-shares']
      messageExpression: >-
        'GPU pods of this namespace are in queue ' + variables.namespaceQueue + ', so Allot must schedule them: ' +
        'set spec.schedulerName to allot, or have the namespace labelled allot.gpu/queue=' + variables.namespaceQueue
      reason: Forbidden
    - expression: >-
        variables.free || object.metadata.?annotations[?'allot.gpu/defaults'].orValue('') == variables.defaults
      message: the defaults of this namespace have just changed, and Allot has yet to apply them; try again
      reason: Forbidden
---
# Source: allot/templates/guards.yaml
# A Binding's annotations and labels are merged into the pod, unseen by the policy above.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: allot-bindings
  labels:
    app.kubernetes.io/part-of: allot
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/binding, bindings], operations: [CREATE]}
  matchConditions:
    - name: not-the-binder
      expression: >-
        !(request.userInfo.username in ['system:serviceaccount:allot-system:allot'])
  variables:
    - name: guarded
      expression: >-
        object.metadata.?annotations.orValue({}).filter(k, k.startsWith('allot.gpu/') ||
        k.startsWith('nvidia.cdi.k8s.io') || k in ['gpu-fraction', 'gpu-memory', 'gpu-fraction-num-devices', 'gpu-fraction-container-name'] ||
        k.matches('^nvidia.com/container[.].*[.]gpu-memory[.]')) +
        object.metadata.?labels.orValue({}).filter(k, k.startsWith('allot.gpu/') ||
        k == 'runai-gpu-group' || k.startsWith('runai-gpu-group/'))
  validations:
    - expression: size(variables.guarded) == 0
      messageExpression: "'only Allot may set ' + variables.guarded[0] + ' through a Binding'"
      reason: Forbidden
---
# Source: allot/templates/guards.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: allot-reservation
  labels:
    app.kubernetes.io/part-of: allot
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kai-resource-reservation}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  matchConditions:
    - name: the-reservation-account
      expression: >-
        request.userInfo.username == 'system:serviceaccount:kai-resource-reservation:allot-reservation'
  variables:
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    - name: newAnnotations
      expression: object.metadata.?annotations.orValue({})
    - name: changedAnnotations
      expression: >-
        variables.newAnnotations.filter(k, variables.oldAnnotations[?k] != variables.newAnnotations[?k]) +
        variables.oldAnnotations.filter(k, !(k in variables.newAnnotations))
  validations:
    - expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'].orValue([]).all(uid,
        uid == oldObject.metadata.uid)
      message: a reservation may write only to its own pod
      reason: Forbidden
    - expression: >-
        variables.changedAnnotations.all(k,
        k in ['run.ai/reserve_for_gpu_index', 'allot.gpu/gpu-model', 'allot.gpu/gpu-memory']) &&
        object.spec == oldObject.spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      message: a reservation may change only the annotations that report its GPU
      reason: Forbidden
    - expression: >-
        size(variables.changedAnnotations) == 0 ||
        variables.oldAnnotations[?'run.ai/reserve_for_gpu_index'].orValue('') == ''
      message: a reservation reports its GPU only once
      reason: Forbidden
---
# Source: allot/templates/guards.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: allot-pods
  labels:
    app.kubernetes.io/part-of: allot
spec:
  policyName: allot-pods
  validationActions: [Deny]
---
# Source: allot/templates/guards.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: allot-teams
  labels:
    app.kubernetes.io/part-of: allot
spec:
  policyName: allot-teams
  validationActions: [Deny]
---
# Source: allot/templates/guards.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: allot-bindings
  labels:
    app.kubernetes.io/part-of: allot
spec:
  policyName: allot-bindings
  validationActions: [Deny]
---
# Source: allot/templates/guards.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: allot-reservation
  labels:
    app.kubernetes.io/part-of: allot
spec:
  policyName: allot-reservation
  validationActions: [Deny]
---
# Source: allot/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: allot
  labels:
    app.kubernetes.io/part-of: allot
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: pods.allot.gpu
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: allot, namespace: allot-system, port: 9443, path: /mutate-pod}
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [allot-system, kai-resource-reservation, allot-placeholders]
    # No other pod depends on Allot being up.
    matchConditions:
      - name: uses-allot
        expression: >-
          object.spec.?schedulerName.orValue('') in ['allot', 'allot-shares'] ||
          object.metadata.?annotations.orValue({}).exists(k, k.startsWith('allot.gpu/') ||
          (k in ['gpu-fraction', 'gpu-memory', 'gpu-fraction-num-devices', 'gpu-fraction-container-name'] || k.startsWith('nvidia.com/container.'))) ||
          object.metadata.?labels.orValue({}).exists(k, k.startsWith('allot.gpu/')) ||
          (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
          [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(amounts,
          amounts.exists(k, k in ['nvidia.com/gpumem', 'nvidia.com/gpumem-percentage', 'nvidia.com/gpucores',
          'volcano.sh/vgpu-number', 'volcano.sh/vgpu-memory', 'volcano.sh/vgpu-memory-percentage',
          'volcano.sh/vgpu-cores'])))
  # Where a namespace's label gives a queue, every GPU pod is in it. Those that have been moved need no second call.
  - name: teams.allot.gpu
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: allot, namespace: allot-system, port: 9443, path: /mutate-pod}
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [allot-system, kai-resource-reservation, allot-placeholders]
        - {key: allot.gpu/queue, operator: Exists}
    matchConditions:
      - name: has-not-been-moved
        expression: "!(object.spec.?schedulerName.orValue('') in ['allot', 'allot-shares'])"
      - name: may-use-a-gpu
        expression: >-
          (size(object.spec.?resourceClaims.orValue([])) > 0 ||
          [object.spec.?containers.orValue([]), object.spec.?initContainers.orValue([])].exists(containers,
          containers.exists(c, dyn(c).?resources.?limits.orValue({}).exists(k,
          k.matches('^(nvidia[.]com/(gpu|mig-)|volcano[.]sh/vgpu-|deviceclass[.]resource[.]kubernetes[.]io/)') &&
          string(dyn(c).resources.limits[k]) != '0'))))
  # Where a namespace's label picks HAMi, a plain nvidia.com/gpu is one of its vGPUs.
  - name: hami-namespaces.allot.gpu
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: allot, namespace: allot-system, port: 9443, path: /mutate-pod}
    failurePolicy: Fail
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchLabels: {allot.gpu/backend: hami}
    matchConditions:
      - name: asks-for-a-gpu-and-is-not-wired
        expression: >-
          !('allot.gpu/wired-for' in object.metadata.?annotations.orValue({})) &&
          (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
          'nvidia.com/gpu' in c.?resources.?limits.orValue({}))
  # Applying a pod's manifest again would undo what Allot rewrote, which the API server forbids.
  - name: reapply.allot.gpu
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: allot, namespace: allot-system, port: 9443, path: /reapply}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kai-resource-reservation]}
    matchConditions:
      - name: undoes-a-rewrite
        expression: >-
          (oldObject.spec.?schedulerName.orValue('') in ['allot', 'allot-shares'] &&
          object.spec.?schedulerName != oldObject.spec.?schedulerName) ||
          (['allot.gpu/wired-for', 'allot.gpu/as-written'].exists(k, k in oldObject.metadata.?annotations.orValue({})) &&
          (object.spec.?tolerations != oldObject.spec.?tolerations ||
          object.spec.?containers != oldObject.spec.?containers ||
          object.spec.?initContainers != oldObject.spec.?initContainers ||
          ['gpu-fraction', 'gpu-memory', 'gpu-fraction-num-devices', 'gpu-fraction-container-name'].exists(k,
          object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])))
  - name: bindrequests.allot.gpu
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: allot, namespace: allot-system, port: 9443, path: /mutate-bindrequest}
    failurePolicy: Fail
    rules:
      - {apiGroups: [scheduling.run.ai], apiVersions: [v1alpha2], resources: [bindrequests], operations: [CREATE]}
    matchConditions:
      - name: names-groups
        expression: >-
          size(object.?spec.?selectedGPUGroups.orValue([])) > 0 ||
          size(object.?spec.?selectedFractionalGpuGroups.orValue([])) > 0
      - name: not-the-operator
        expression: request.userInfo.username != 'system:serviceaccount:allot-system:allot'
---
# Source: allot/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: allot
  labels:
    app.kubernetes.io/part-of: allot
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: queues.allot.gpu
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: allot, namespace: allot-system, port: 9443, path: /validate-queue}
    failurePolicy: Fail
    rules:
      - {apiGroups: [allot.gpu], apiVersions: [v1alpha1], resources: [queues], operations: [CREATE, UPDATE]}
  # A drain waits for a reservation while Allot evicts the pods on its GPU. While Allot is down, it is refused.
  - name: reservations.allot.gpu
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    clientConfig:
      service: {name: allot, namespace: allot-system, port: 9443, path: /evict-reservation}
    failurePolicy: Fail
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kai-resource-reservation}
    matchConditions:
      - name: is-a-reservation
        expression: request.name.startsWith('gpu-reservation-')
  # A kube-scheduler that has yet to hear of a share would allocate over it.
  - name: allocations.allot.gpu
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: allot, namespace: allot-system, port: 9443, path: /allocate-claim}
    failurePolicy: Ignore
    timeoutSeconds: 5
    rules:
      - {apiGroups: [resource.k8s.io], apiVersions: ["*"], resources: [resourceclaims/status], operations: [UPDATE]}
    matchConditions:
      - name: allocates-a-gpu
        expression: >-
          !oldObject.?status.?allocation.hasValue() &&
          object.?status.?allocation.?devices.?results.orValue([]).exists(r, r.driver in ["gpu.nvidia.com","gpu.amd.com","gpu.intel.com"])
      - name: not-the-operator
        expression: request.userInfo.username != 'system:serviceaccount:allot-system:allot'
  # The rest only warn, and nothing waits for them while Allot is down.
  - name: misspelt.allot.gpu
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: allot, namespace: allot-system, port: 9443, path: /warn}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [allot-system, kai-resource-reservation, allot-placeholders]
    matchConditions:
      - name: has-a-near-miss
        expression: >-
          object.metadata.?annotations.orValue({}).exists(k, k.matches('(?i)gpu.?(frac|mem)') &&
          !(k in ['gpu-fraction', 'gpu-memory', 'gpu-fraction-num-devices', 'gpu-fraction-container-name'] || k.startsWith('nvidia.com/container.'))) ||
          object.metadata.?labels.orValue({}).exists(k, k.matches('(?i)gpu.?(frac|mem)') &&
          !(k in object.metadata.?annotations.orValue({})))
  - name: misplaced.allot.gpu
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: allot, namespace: allot-system, port: 9443, path: /warn}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets, replicasets]
        operations: [CREATE, UPDATE]
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers], operations: [CREATE, UPDATE]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [allot-system, kai-resource-reservation, allot-placeholders]
    matchConditions:
      - name: has-no-controller
        expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))"
      - name: is-new-or-changed
        expression: >-
          oldObject == null || object.?spec != oldObject.?spec ||
          object.metadata.?labels != oldObject.metadata.?labels ||
          object.metadata.?annotations.orValue({}).exists(k, k.contains('gpu') &&
          oldObject.metadata.?annotations[?k] != object.metadata.annotations[?k])
      - name: has-to-do-with-gpus
        expression: >-
          [object.?metadata, object.?spec.?template.?metadata, object.?spec.?jobTemplate.?metadata,
          object.?spec.?jobTemplate.?spec.?template.?metadata].exists(m,
          [m.?annotations.orValue({}), m.?labels.orValue({})].exists(keys, keys.exists(k, k.matches('(?i)gpu.?(frac|mem)|^allot[.]gpu/|^nvidia[.]com/container[.]')))) ||
          [object.?spec.?template.?spec, object.?spec.?jobTemplate.?spec.?template.?spec].exists(s,
          s.?schedulerName.orValue('') in ['allot', 'allot-shares', 'kai-scheduler', 'volcano'] ||
          size(s.?resourceClaims.orValue([])) > 0 ||
          (s.?containers.orValue([]) + s.?initContainers.orValue([])).exists(c,
          [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(amounts,
          amounts.exists(k, k.matches('^(nvidia[.]com/|volcano[.]sh/vgpu-|deviceclass[.])')))))
  # The other kinds of operator/codec/pod_templates.h.
  - name: workloads.allot.gpu
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: allot, namespace: allot-system, port: 9443, path: /warn}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [jobset.x-k8s.io], apiVersions: ["*"], resources: [jobsets], operations: [CREATE, UPDATE]}
      - {apiGroups: [leaderworkerset.x-k8s.io], apiVersions: ["*"], resources: [leaderworkersets], operations: [CREATE, UPDATE]}
      - {apiGroups: [ray.io], apiVersions: ["*"], resources: [rayclusters, rayjobs, rayservices], operations: [CREATE, UPDATE]}
      - {apiGroups: [batch.volcano.sh], apiVersions: ["*"], resources: [jobs], operations: [CREATE, UPDATE]}
      - apiGroups: [kubeflow.org]
        apiVersions: ["*"]
        resources: [pytorchjobs, tfjobs, xgboostjobs, jaxjobs, mpijobs, paddlejobs]
        operations: [CREATE, UPDATE]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [allot-system, kai-resource-reservation, allot-placeholders]
    matchConditions:
      - name: has-no-controller
        expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))"
      - name: is-new-or-changed
        expression: >-
          oldObject == null || object.?spec != oldObject.?spec ||
          object.metadata.?labels != oldObject.metadata.?labels ||
          object.metadata.?annotations.orValue({}).exists(k, k.contains('gpu') &&
          oldObject.metadata.?annotations[?k] != object.metadata.annotations[?k])
  - name: namespaces.allot.gpu
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: allot, namespace: allot-system, port: 9443, path: /warn}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE]}
    matchConditions:
      - name: gives-defaults
        expression: >-
          [object.metadata.?annotations.orValue({}), object.metadata.?labels.orValue({})].exists(keys,
          keys.exists(k, k.startsWith('allot.gpu/')))
  - name: queue-slips.allot.gpu
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: allot, namespace: allot-system, port: 9443, path: /warn-queue}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [allot.gpu], apiVersions: [v1alpha1], resources: [queues], operations: [CREATE, UPDATE, DELETE]}
