{{- if eq .Values.settings.scheduler "allot" }}
{{- $namespace := .Values.settings.namespace }}
{{- $account := dict "account" "allot-scheduler" "accountNamespace" $namespace }}
{{- $config := tpl (.Files.Get "files/scheduler.yaml") . | trim }}
{{- $version := .Capabilities.KubeVersion.Version }}
{{- $release := regexFind "^v[0-9]+\\.[0-9]+\\.[0-9]+" $version | default (printf "%s.0" (regexFind "^v[0-9]+\\.[0-9]+" $version)) }}
{{- $tag := .Values.kubeScheduler.tag | default $release -}}
apiVersion: v1
kind: ServiceAccount
{{ include "allot.metadata" (list "allot-scheduler" $namespace) }}
---
# The built-in roles follow the cluster's version, as the image does.
{{ include "allot.binding" (merge (dict "name" "allot-scheduler" "role" "system:kube-scheduler") $account) }}
---
{{ include "allot.binding" (merge (dict "name" "allot-scheduler-volumes" "role" "system:volume-scheduler") $account) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "allot.metadata" (list "allot-scheduler" $namespace) }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [allot-scheduler]
    verbs: [get, update]
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
{{ include "allot.binding" (merge (dict "name" "allot-scheduler" "namespace" $namespace) $account) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "allot.metadata" (list "allot-scheduler" $namespace) }}
data:
  scheduler.yaml: |
    {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "allot.metadata" (list "allot-scheduler" $namespace) }}
spec:
  replicas: {{ .Values.kubeScheduler.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: allot-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: allot-scheduler, app.kubernetes.io/part-of: allot}
      annotations:
        checksum/config: {{ sha256sum $config | quote }}
    spec:
      {{- include "allot.pod" (list $ "allot-scheduler") | nindent 6 }}
      containers:
        - name: kube-scheduler
          image: {{ .Values.kubeScheduler.repository }}:{{ $tag }}
          command: [kube-scheduler]
          args:
            - --config=/etc/allot-scheduler/scheduler.yaml
            - --authentication-skip-lookup
            {{- range $gate, $on := .Values.kubeScheduler.featureGates }}
            - --feature-gates={{ $gate }}={{ $on }}
            {{- end }}
            {{- range .Values.kubeScheduler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 10259}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.kubeScheduler.resources | nindent 12 }}
          {{- include "allot.containerSecurity" . | nindent 10 }}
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
{{ include "allot.disruptionBudget" (list "allot-scheduler" $namespace) }}
{{- end }}
