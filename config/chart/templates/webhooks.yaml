{{- $settings := .Values.settings }}
{{- $lookalike := "'(?i)gpu.?(frac|mem)'" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "allot.metadata" (list "allot") }}
{{- if .Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $settings.namespace }}/allot-tls
{{- end }}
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
          object.spec.?schedulerName.orValue('') == 'allot' ||
          {{- if and (eq $settings.scheduler "kai") $settings.blockVisibleDevices }}
          object.spec.?schedulerName.orValue('') == 'kai-scheduler' ||
          {{- end }}
          object.metadata.?annotations.orValue({}).exists(k, k.startsWith('allot.gpu/') ||
          k in {{ include "allot.requestKeys" . }}) ||
          object.metadata.?labels.orValue({}).exists(k, k.startsWith('allot.gpu/')) ||
          (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
          [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(amounts,
          amounts.exists(k, k in [{{ if eq $settings.backend "hami" }}'nvidia.com/gpu', {{ end -}}
          'nvidia.com/gpumem', 'nvidia.com/gpumem-percentage', 'nvidia.com/gpucores',
          'volcano.sh/vgpu-number', 'volcano.sh/vgpu-memory', 'volcano.sh/vgpu-memory-percentage',
          'volcano.sh/vgpu-cores'])))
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
  - name: bindrequests.allot.gpu
    {{- include "allot.webhook" (list $ "/mutate-bindrequest") | nindent 4 }}
    failurePolicy: Fail
    rules:
      - {apiGroups: [scheduling.run.ai], apiVersions: [v1alpha2], resources: [bindrequests], operations: [CREATE]}
    matchConditions:
      - name: names-groups
        expression: size(object.?spec.?selectedGPUGroups.orValue([])) > 0
      - name: not-the-operator
        expression: request.userInfo.username != '{{ include "allot.user" . }}'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "allot.metadata" (list "allot") }}
{{- if .Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $settings.namespace }}/allot-tls
{{- end }}
webhooks:
  - name: queues.allot.gpu
    {{- include "allot.webhook" (list $ "/validate-queue") | nindent 4 }}
    failurePolicy: Fail
    rules:
      - {apiGroups: [allot.gpu], apiVersions: [v1alpha1], resources: [queues], operations: [CREATE, UPDATE]}
  # These two only warn.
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
          !(k in {{ include "allot.requestKeys" . }}))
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
    matchConditions:
      - name: not-a-managed-replicaset
        expression: >-
          request.resource.resource != 'replicasets' ||
          !object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))
      - name: has-a-gpu-key
        expression: >-
          [object.?metadata, object.?spec.?template.?metadata, object.?spec.?jobTemplate.?metadata,
          object.?spec.?jobTemplate.?spec.?template.?metadata].exists(m,
          m.?annotations.orValue({}).exists(k, k.matches({{ $lookalike }})))
