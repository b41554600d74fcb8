{{- if .Values.monitoring.enabled }}
{{- $namespace := .Values.settings.namespace -}}
# Prometheus's own account needs the ClusterRole allot-metrics-reader, or its like.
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
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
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
