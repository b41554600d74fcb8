{{/* The metadata of an object: (list NAME) across the cluster, or (list NAME NAMESPACE). */}}
{{- define "allot.metadata" -}}
metadata:
  name: {{ first . }}
  {{- range rest . }}
  namespace: {{ . }}
  {{- end }}
  labels:
    app.kubernetes.io/part-of: allot
{{- end }}

{{/* "true" if the object exists and is not this release's, as KAI's are: (list $ APIVERSION KIND NAME). */}}
{{- define "allot.foreign" -}}
{{- $found := lookup (index . 1) (index . 2) "" (index . 3) -}}
{{- if and $found (ne (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found) (first .).Release.Name) -}}
true
{{- end -}}
{{- end }}

{{/* "true" where the platform assigns user IDs. */}}
{{- define "allot.openShift" -}}
{{- if or .Values.openShift (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}true{{ end -}}
{{- end }}

{{/* The settings file: the values, and what follows from the chart's other values. */}}
{{- define "allot.settings" -}}
{{- $settings := deepCopy .Values.settings -}}
{{- $_ := merge $settings.reservation (dict "imagePullSecrets" .Values.imagePullSecrets) -}}
{{- if .Values.certManager.enabled }}{{ $_ := set $settings.tls "external" true }}{{ end -}}
{{- if include "allot.openShift" . }}{{ $_ := set $settings.reservation "user" 0 }}{{ end -}}
{{- toYaml $settings -}}
{{- end }}

{{- define "allot.port" -}}{{ splitList ":" . | last }}{{- end }}

{{- define "allot.user" -}}system:serviceaccount:{{ .Values.settings.namespace }}:allot{{- end }}

{{- define "allot.agentNamespace" -}}{{ dig "agent" "namespace" "allot-agent" .Values.settings }}{{- end }}

{{/* The annotations that ask for a share, as a CEL list. */}}
{{- define "allot.requestKeys" -}}
['gpu-fraction', 'gpu-memory', 'gpu-fraction-num-devices', 'gpu-fraction-container-name']
{{- end }}

{{/* A CEL test for whether k is one of those, or of KAI's per-container annotations. */}}
{{- define "allot.isRequestKey" -}}
(k in {{ include "allot.requestKeys" . }} || k.startsWith('nvidia.com/container.'))
{{- end }}

{{/* A CEL test for whether the pod in `object` asks for a claim, or for a GPU as a resource. */}}
{{- define "allot.asksForDevices" -}}
(size(object.spec.?resourceClaims.orValue([])) > 0 ||
[object.spec.?containers.orValue([]), object.spec.?initContainers.orValue([])].exists(containers,
containers.exists(c, dyn(c).?resources.?limits.orValue({}).exists(k,
k.matches('^(nvidia[.]com/(gpu|mig-)|volcano[.]sh/vgpu-|deviceclass[.]resource[.]kubernetes[.]io/)') &&
string(dyn(c).resources.limits[k]) != '0'))))
{{- end }}

{{/* "true" if Allot replaces that scheduler: (list $ SOURCE). */}}
{{- define "allot.replaces" -}}
{{- if has (last .) (dig "queueSources" (list) (first .).Values.settings) }}true{{ end -}}
{{- end }}

{{/* What the operator's and the scheduler's pods have in common: (list $ NAME). */}}
{{- define "allot.pod" -}}
{{- $values := (first .).Values -}}
serviceAccountName: {{ last . }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- if not (include "allot.openShift" (first .)) }}
  runAsUser: 65532
  runAsGroup: 65532
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {app.kubernetes.io/name: {{ last . }}}
{{- with $values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . }}
  {{- end }}
{{- end }}
{{- with $values.priorityClassName }}
priorityClassName: {{ . }}
{{- end }}
{{- with $values.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "allot.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* One replica at a time: (list NAME NAMESPACE). */}}
{{- define "allot.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "allot.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: {{ first . }}}
{{- end }}

{{/* Gives a role to a service account. Takes name, role, account, accountNamespace; and for a Role, namespace. */}}
{{- define "allot.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}RoleBinding
{{ include "allot.metadata" (compact (list .name .namespace)) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ if not .namespace }}Cluster{{ end }}Role, name: {{ .role | default .name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ .accountNamespace }}}
{{- end }}

{{/* AKS leaves a webhook configuration with the first of these alone, so that Helm can upgrade it. */}}
{{- define "allot.webhookAnnotations" -}}
annotations:
  admissions.enforcer/disabled: "true"
  {{- if .Values.certManager.enabled }}
  cert-manager.io/inject-ca-from: {{ .Values.settings.namespace }}/allot-tls
  {{- end }}
{{- end }}

{{/* Where a webhook is served: (list $ PATH). */}}
{{- define "allot.webhook" -}}
{{- $settings := (first .).Values.settings -}}
admissionReviewVersions: [v1]
sideEffects: {{ ternary "NoneOnDryRun" "None" (eq (last .) "/evict-reservation") }}
clientConfig:
  service: {name: allot, namespace: {{ $settings.namespace }}, port: 9443, path: {{ last . }}}
{{- end }}

{{/* Allot's own pods must start while it is down. */}}
{{- define "allot.otherNamespaces" -}}
{{- with .Values.settings -}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [{{ .namespace }}, {{ .reservation.namespace }}, {{ .autoscaling.namespace }}]
{{- end -}}
{{- end }}

{{/* Each rule on a pod's update costs the API server two copies of the pod, and reservations are updated often. */}}
{{- define "allot.notReservations" -}}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Values.settings.reservation.namespace }}]}
{{- end }}

{{/* Match conditions that leave out what a controller writes, since nobody would read the warning. */}}
{{- define "allot.anAuthorsChange" -}}
- name: has-no-controller
  expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))"
- name: is-new-or-changed
  expression: >-
    oldObject == null || object.?spec != oldObject.?spec ||
    object.metadata.?labels != oldObject.metadata.?labels ||
    object.metadata.?annotations.orValue({}).exists(k, k.contains('gpu') &&
    oldObject.metadata.?annotations[?k] != object.metadata.annotations[?k])
{{- end }}

{{/* A CEL variable for the queue that the pod's namespace gives, or ''. */}}
{{- define "allot.namespaceQueue" -}}
- name: namespaceQueue
  expression: >-
    namespaceObject.metadata.?labels[?'allot.gpu/queue'].orValue('') != '' ?
    namespaceObject.metadata.labels['allot.gpu/queue'] :
    namespaceObject.metadata.?annotations[?'allot.gpu/queue'].orValue('')
{{- end }}

{{/* A match condition that lets the binder through. */}}
{{- define "allot.notTheBinder" -}}
- name: not-the-binder
  expression: >-
    !(request.userInfo.username in ['{{ include "allot.user" . }}'
    {{- if eq .Values.settings.scheduler "kai" }}, '{{ .Values.kai.binderUser }}'{{ end }}])
{{- end }}

{{/* CEL variables that list the keys an update adds, changes or drops: (list "annotations" "labels"). */}}
{{- define "allot.changedKeys" -}}
variables:
{{- range . }}
  - name: old{{ title . }}
    expression: oldObject.metadata.?{{ . }}.orValue({})
  - name: new{{ title . }}
    expression: object.metadata.?{{ . }}.orValue({})
  - name: changed{{ title . }}
    expression: >-
      variables.new{{ title . }}.filter(k, variables.old{{ title . }}[?k] != variables.new{{ title . }}[?k]) +
      variables.old{{ title . }}.filter(k, !(k in variables.new{{ title . }}))
{{- end }}
{{- end }}

{{- define "allot.enforce" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "allot.metadata" (list .) }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
