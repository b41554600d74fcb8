{{- $agent := .Values.agent | default (dict) }}
{{- if $agent.enabled }}
{{- $namespace := include "allot.agentNamespace" . }}
{{- if not (or (has $namespace (list .Release.Namespace .Values.settings.namespace)) (include "allot.foreign" (list $ "v1" "Namespace" $namespace))) }}
# Apart from the operator's, which stays restricted.
apiVersion: v1
kind: Namespace
{{ include "allot.metadata" (list $namespace) }}
    pod-security.kubernetes.io/enforce: privileged
---
{{- end }}
apiVersion: v1
kind: ServiceAccount
{{ include "allot.metadata" (list "allot-agent" $namespace) }}
---
# The policy allot-agent narrows the patch to what an agent reports, on its own node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "allot.metadata" (list "allot-agent") }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
{{ include "allot.binding" (dict "name" "allot-agent" "account" "allot-agent" "accountNamespace" $namespace) }}
---
# The operator passes each namespace the readings of its own pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "allot.metadata" (list "allot-readings" $namespace) }}
rules:
  - {apiGroups: [""], resources: [pods/proxy], verbs: [get]}
---
{{ include "allot.binding" (dict "name" "allot-readings" "namespace" $namespace "account" "allot" "accountNamespace" .Values.settings.namespace) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "allot.metadata" (list "allot-agent" $namespace) }}
data:
  settings.yaml: |
    {{- include "allot.settings" . | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "allot.metadata" (list "allot-agent" $namespace) }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: allot-agent}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: allot-agent, app.kubernetes.io/part-of: allot}
      annotations:
        checksum/settings: {{ include "allot.settings" . | sha256sum | quote }}
        nvidia.cdi.k8s.io/container.agent: management.nvidia.com/gpu=all
    spec:
      serviceAccountName: allot-agent
      enableServiceLinks: false
      hostPID: true  # To find the pod of each process that NVML names.
      {{- if ne (dig "deviceInjection" "auto" .Values.settings) "nri" }}
      {{- with .Values.settings.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        {{- if not (include "allot.openShift" .) }}
        runAsUser: 65532
        runAsGroup: 65532
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . }}
        {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      tolerations: {{- $agent.tolerations | default (list (dict "operator" "Exists")) | toYaml | nindent 8 }}
      {{- if $agent.nodeSelector }}
      nodeSelector: {{- toYaml $agent.nodeSelector | nindent 8 }}
      {{- else }}
      # Under the GPU Operator it leaves with the device plugin, or it would keep the driver from being unloaded.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: nvidia.com/gpu.deploy.device-plugin, operator: In, values: ["true"]}
              - matchExpressions:
                  - {key: nvidia.com/gpu.deploy.device-plugin, operator: DoesNotExist}
                  - {key: nvidia.com/gpu.product, operator: Exists}
      {{- end }}
      containers:
        - name: agent
          image: {{ .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: [agent, --settings, /etc/allot/settings.yaml, --node, $(NODE_NAME)]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          ports:
            - {name: metrics, containerPort: {{ include "allot.port" (dig "agent" "listen" ":9445" .Values.settings) }}}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- $agent.resources | default (dict) | toYaml | nindent 12 }}
          {{- include "allot.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/allot, readOnly: true}
            - {name: cdi, mountPath: /var/run/cdi, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: allot-agent}
        - name: cdi
          hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "allot.metadata" (list "allot-agent") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [UPDATE]}
  matchConditions:
    - name: by-an-agent-or-to-annotations
      expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:allot-agent' ||
        object.metadata.?annotations != oldObject.metadata.?annotations
  {{- include "allot.changedKeys" (list "annotations" "labels") | nindent 2 }}
    - name: byAnAgent
      expression: request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:allot-agent'
    - name: facts
      expression: "['allot.gpu/inventory', 'allot.gpu/faults', 'allot.gpu/misuses', 'allot.gpu/answer']"
  validations:
    - expression: >-
        !variables.byAnAgent ||
        object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: an agent may write only to the node that it runs on
      reason: Forbidden
    - expression: >-
        !variables.byAnAgent || (variables.changedAnnotations.all(k, k in variables.facts) &&
        variables.changedLabels.all(k, k == 'allot.gpu/enforces-memory') &&
        object.?spec == oldObject.?spec &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences)
      message: an agent may change only what it reports
      reason: Forbidden
    # Others may remove them, as to open a GPU by hand.
    - expression: >-
        variables.byAnAgent ||
        !variables.changedAnnotations.exists(k, k in variables.facts && k in variables.newAnnotations)
      message: only a node's agent may write what it reports
      reason: Forbidden
---
{{ include "allot.enforce" "allot-agent" }}
{{- if .Values.monitoring.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "allot.metadata" (list "allot-agent" $namespace) }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: allot-agent}
  podMetricsEndpoints:
    - port: metrics
      honorLabels: true  # `namespace` and `pod` are those of the measured pod.
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- end }}
{{- end }}
