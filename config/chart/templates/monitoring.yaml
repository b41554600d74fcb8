{{- if .Values.monitoring.enabled }}
{{- $namespace := .Values.settings.namespace -}}
# Prometheus scrapes as this account, which can do nothing else.
apiVersion: v1
kind: ServiceAccount
{{ include "allot.metadata" (list "allot-metrics" $namespace) }}
automountServiceAccountToken: false
---
{{ include "allot.binding" (dict "name" "allot-metrics" "role" "allot-metrics-reader" "account" "allot-metrics" "accountNamespace" $namespace) }}
---
# Kubernetes fills in the token. To revoke it, delete the Secret.
apiVersion: v1
kind: Secret
{{ include "allot.metadata" (list "allot-metrics-token" $namespace) }}
  annotations:
    kubernetes.io/service-account.name: allot-metrics
type: kubernetes.io/service-account-token
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "allot.metadata" (list "allot" $namespace) }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: allot}
  endpoints:
    - port: webhook
      scheme: https
      authorization:
        credentials: {name: allot-metrics-token, key: token}
      tlsConfig:
        serverName: allot.{{ $namespace }}.svc
        ca:
          secret: {name: allot-tls, key: ca.crt}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "allot.metadata" (list "allot" $namespace) }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
