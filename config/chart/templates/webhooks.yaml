{{- $settings := .Values.settings }}
{{- $lookalike := "'(?i)gpu.?(frac|mem)'" }}
{{- $telling := "'(?i)gpu.?(frac|mem)|^allot[.]gpu/|^nvidia[.]com/container[.]'" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "allot.metadata" (list "allot") }}
  {{- include "allot.webhookAnnotations" . | nindent 2 }}
webhooks:
  - name: pods.allot.gpu
    {{- include "allot.webhook" (list $ "/mutate-pod") | nindent 4 }}
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    {{- include "allot.otherNamespaces" . | nindent 4 }}
    # No other pod depends on Allot being up.
    matchConditions:
      - name: uses-allot
        expression: >-
          object.spec.?schedulerName.orValue('') in ['allot', 'allot-shares'] ||
          {{- if or (and (eq $settings.scheduler "kai") $settings.blockVisibleDevices) (include "allot.replaces" (list $ "kai")) }}
          object.spec.?schedulerName.orValue('') == 'kai-scheduler' ||
          {{- end }}
          {{- if include "allot.replaces" (list $ "volcano") }}
          object.spec.?schedulerName.orValue('') == 'volcano' ||
          'scheduling.k8s.io/group-name' in object.metadata.?annotations.orValue({}) ||
          {{- end }}
          object.metadata.?annotations.orValue({}).exists(k, k.startsWith('allot.gpu/') ||
          {{ include "allot.isRequestKey" . }}) ||
          object.metadata.?labels.orValue({}).exists(k, k.startsWith('allot.gpu/')) ||
          (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
          [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(amounts,
          amounts.exists(k, k in [{{ if eq $settings.backend "hami" }}'nvidia.com/gpu', {{ end -}}
          'nvidia.com/gpumem', 'nvidia.com/gpumem-percentage', 'nvidia.com/gpucores',
          'volcano.sh/vgpu-number', 'volcano.sh/vgpu-memory', 'volcano.sh/vgpu-memory-percentage',
          'volcano.sh/vgpu-cores'])))
  {{- if dig "allGpuPods" "enabled" false $settings }}
  - name: all-gpu-pods.allot.gpu
    {{- include "allot.webhook" (list $ "/mutate-pod") | nindent 4 }}
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    {{- include "allot.otherNamespaces" . | nindent 4 }}
      {{- with dig "allGpuPods" "exceptNamespaces" (list) $settings }}
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{- toYaml . | nindent 12 }}
      {{- end }}
    matchConditions:
      - name: may-use-a-gpu
        expression: >-
          object.spec.?resourceClaims.orValue([]).size() > 0 ||
          (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(k, k.startsWith('nvidia.com/') ||
          k.startsWith('deviceclass.resource.kubernetes.io/')))
  {{- end }}
  {{- if eq $settings.scheduler "allot" }}
  # Where a namespace's label gives a queue, every GPU pod is in it. Those that have been moved need no second call.
  - name: teams.allot.gpu
    {{- include "allot.webhook" (list $ "/mutate-pod") | nindent 4 }}
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    {{- include "allot.otherNamespaces" . | nindent 4 }}
        - {key: allot.gpu/queue, operator: Exists}
    matchConditions:
      - name: has-not-been-moved
        expression: "!(object.spec.?schedulerName.orValue('') in ['allot', 'allot-shares'])"
      - name: may-use-a-gpu
        expression: >-
          {{- include "allot.asksForDevices" . | nindent 10 }}
  {{- end }}
  # Where a namespace's label picks HAMi, a plain nvidia.com/gpu is one of its vGPUs.
  - name: hami-namespaces.allot.gpu
    {{- include "allot.webhook" (list $ "/mutate-pod") | nindent 4 }}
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
    {{- include "allot.webhook" (list $ "/reapply") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
    {{- include "allot.notReservations" . | nindent 4 }}
    matchConditions:
      - name: undoes-a-rewrite
        expression: >-
          (oldObject.spec.?schedulerName.orValue('') in {{ ternary "['kai-scheduler']" "['allot', 'allot-shares']" (eq $settings.scheduler "kai") }} &&
          object.spec.?schedulerName != oldObject.spec.?schedulerName) ||
          (['allot.gpu/wired-for', 'allot.gpu/as-written'].exists(k, k in oldObject.metadata.?annotations.orValue({})) &&
          (object.spec.?tolerations != oldObject.spec.?tolerations ||
          object.spec.?containers != oldObject.spec.?containers ||
          object.spec.?initContainers != oldObject.spec.?initContainers ||
          {{ include "allot.requestKeys" . }}.exists(k,
          object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])))
  - name: bindrequests.allot.gpu
    {{- include "allot.webhook" (list $ "/mutate-bindrequest") | nindent 4 }}
    failurePolicy: Fail
    rules:
      - {apiGroups: [scheduling.run.ai], apiVersions: [v1alpha2], resources: [bindrequests], operations: [CREATE]}
    matchConditions:
      - name: names-groups
        expression: >-
          size(object.?spec.?selectedGPUGroups.orValue([])) > 0 ||
          size(object.?spec.?selectedFractionalGpuGroups.orValue([])) > 0
      - name: not-the-operator
        expression: request.userInfo.username != '{{ include "allot.user" . }}'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "allot.metadata" (list "allot") }}
  {{- include "allot.webhookAnnotations" . | nindent 2 }}
webhooks:
  - name: queues.allot.gpu
    {{- include "allot.webhook" (list $ "/validate-queue") | nindent 4 }}
    failurePolicy: Fail
    rules:
      - {apiGroups: [allot.gpu], apiVersions: [v1alpha1], resources: [queues], operations: [CREATE, UPDATE]}
  # A drain waits for a reservation while Allot evicts the pods on its GPU. While Allot is down, it is refused.
  - name: reservations.allot.gpu
    {{- include "allot.webhook" (list $ "/evict-reservation") | nindent 4 }}
    failurePolicy: Fail
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ $settings.reservation.namespace }}}
    matchConditions:
      - name: is-a-reservation
        expression: request.name.startsWith('gpu-reservation-')
  {{- if eq $settings.scheduler "allot" }}
  # A kube-scheduler that has yet to hear of a share would allocate over it.
  - name: allocations.allot.gpu
    {{- include "allot.webhook" (list $ "/allocate-claim") | nindent 4 }}
    failurePolicy: {{ .Values.allocationFailurePolicy | default "Ignore" }}
    timeoutSeconds: 5
    rules:
      - {apiGroups: [resource.k8s.io], apiVersions: ["*"], resources: [resourceclaims/status], operations: [UPDATE]}
    matchConditions:
      - name: allocates-a-gpu
        expression: >-
          !oldObject.?status.?allocation.hasValue() &&
          object.?status.?allocation.?devices.?results.orValue([]).exists(r, r.driver in {{ toJson ($settings.dra.drivers | default (list)) }})
      - name: not-the-operator
        expression: request.userInfo.username != '{{ include "allot.user" . }}'
  {{- end }}
  # The rest only warn, and nothing waits for them while Allot is down.
  - name: misspelt.allot.gpu
    {{- include "allot.webhook" (list $ "/warn") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    {{- include "allot.otherNamespaces" . | nindent 4 }}
    matchConditions:
      - name: has-a-near-miss
        expression: >-
          object.metadata.?annotations.orValue({}).exists(k, k.matches({{ $lookalike }}) &&
          !{{ include "allot.isRequestKey" . }}) ||
          object.metadata.?labels.orValue({}).exists(k, k.matches({{ $lookalike }}) &&
          !(k in object.metadata.?annotations.orValue({})))
  - name: misplaced.allot.gpu
    {{- include "allot.webhook" (list $ "/warn") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets, replicasets]
        operations: [CREATE, UPDATE]
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers], operations: [CREATE, UPDATE]}
    {{- include "allot.otherNamespaces" . | nindent 4 }}
    matchConditions:
      {{- include "allot.anAuthorsChange" . | nindent 6 }}
      - name: has-to-do-with-gpus
        expression: >-
          [object.?metadata, object.?spec.?template.?metadata, object.?spec.?jobTemplate.?metadata,
          object.?spec.?jobTemplate.?spec.?template.?metadata].exists(m,
          [m.?annotations.orValue({}), m.?labels.orValue({})].exists(keys, keys.exists(k, k.matches({{ $telling }})))) ||
          [object.?spec.?template.?spec, object.?spec.?jobTemplate.?spec.?template.?spec].exists(s,
          s.?schedulerName.orValue('') in ['allot', 'allot-shares', 'kai-scheduler', 'volcano'] ||
          size(s.?resourceClaims.orValue([])) > 0 ||
          (s.?containers.orValue([]) + s.?initContainers.orValue([])).exists(c,
          [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(amounts,
          amounts.exists(k, k.matches('^(nvidia[.]com/|volcano[.]sh/vgpu-|deviceclass[.])')))))
  # The other kinds of operator/codec/pod_templates.h.
  - name: workloads.allot.gpu
    {{- include "allot.webhook" (list $ "/warn") | nindent 4 }}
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
    {{- include "allot.otherNamespaces" . | nindent 4 }}
    matchConditions:
      {{- include "allot.anAuthorsChange" . | nindent 6 }}
  - name: namespaces.allot.gpu
    {{- include "allot.webhook" (list $ "/warn") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE]}
    matchConditions:
      - name: gives-defaults
        expression: >-
          [object.metadata.?annotations.orValue({}), object.metadata.?labels.orValue({})].exists(keys,
          keys.exists(k, k.startsWith('allot.gpu/')))
  {{- if eq $settings.scheduler "allot" }}
  - name: queue-slips.allot.gpu
    {{- include "allot.webhook" (list $ "/warn-queue") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [allot.gpu], apiVersions: [v1alpha1], resources: [queues], operations: [CREATE, UPDATE, DELETE]}
  {{- end }}
