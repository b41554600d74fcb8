{{- /* The API server enforces these itself, so they hold while Allot is down. */ -}}
{{- $reservation := .Values.settings.reservation -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "allot.metadata" (list "allot-pods") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "allot.notReservations" . | nindent 4 }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status], operations: [UPDATE]}
  matchConditions:
    {{- include "allot.notTheBinder" . | nindent 4 }}
    - name: metadata-changes
      expression: >-
        object.metadata.?annotations != oldObject.metadata.?annotations ||
        object.metadata.?labels != oldObject.metadata.?labels
  {{- include "allot.changedKeys" (list "annotations" "labels") | nindent 2 }}
    - name: ours
      expression: object.spec.?schedulerName.orValue('') in ['allot', 'allot-shares']
    - name: usesAllot
      expression: >-
        variables.ours ||
        ['gpu-fraction', 'gpu-memory', 'allot.gpu/wired-for', 'allot.gpu/terms'].exists(k,
        k in variables.oldAnnotations || k in variables.newAnnotations)
    - name: request
      expression: >-
        variables.changedAnnotations.filter(k, k in {{ include "allot.requestKeys" . }} ||
        k.matches('^nvidia.com/container[.].*[.]gpu-memory[.]') ||
        (variables.usesAllot && k.startsWith('nvidia.com/container.')))
    {{- include "allot.namespaceQueue" . | nindent 4 }}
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
{{ include "allot.enforce" "allot-pods" }}
---
{{- if eq .Values.settings.scheduler "allot" }}
# Where a namespace gives a queue, no GPU pod gets past admission, or through it on an old idea of the namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "allot.metadata" (list "allot-teams") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "allot.otherNamespaces" . | nindent 4 }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  variables:
    {{- include "allot.namespaceQueue" . | nindent 4 }}
    - name: free
      expression: >-
        variables.namespaceQueue == '' || !(object.metadata.?annotations.orValue({}).exists(k,
        k in ['gpu-fraction', 'gpu-memory'] || k.matches('^nvidia.com/container[.].*[.]gpu-memory[.](request|limit)$')) ||
        {{- include "allot.asksForDevices" . | nindent 8 }})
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
{{ include "allot.enforce" "allot-teams" }}
---
{{- end }}
# A Binding's annotations and labels are merged into the pod, unseen by the policy above.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "allot.metadata" (list "allot-bindings") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/binding, bindings], operations: [CREATE]}
  matchConditions:
    {{- include "allot.notTheBinder" . | nindent 4 }}
  variables:
    - name: guarded
      expression: >-
        object.metadata.?annotations.orValue({}).filter(k, k.startsWith('allot.gpu/') ||
        k.startsWith('nvidia.cdi.k8s.io') || k in {{ include "allot.requestKeys" . }} ||
        k.matches('^nvidia.com/container[.].*[.]gpu-memory[.]')) +
        object.metadata.?labels.orValue({}).filter(k, k.startsWith('allot.gpu/') ||
        k == 'runai-gpu-group' || k.startsWith('runai-gpu-group/'))
  validations:
    - expression: size(variables.guarded) == 0
      messageExpression: "'only Allot may set ' + variables.guarded[0] + ' through a Binding'"
      reason: Forbidden
---
{{ include "allot.enforce" "allot-bindings" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "allot.metadata" (list "allot-reservation") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ $reservation.namespace }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  matchConditions:
    - name: the-reservation-account
      expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ $reservation.namespace }}:{{ $reservation.serviceAccount }}'
  {{- include "allot.changedKeys" (list "annotations") | nindent 2 }}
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
{{ include "allot.enforce" "allot-reservation" }}
