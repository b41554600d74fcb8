{{- $namespaces := list .Values.settings.namespace }}
{{- if .Values.settings.autoscaling.enabled }}
{{- $namespaces = append $namespaces .Values.settings.autoscaling.namespace }}
{{- end }}
{{- range without $namespaces .Release.Namespace }}
{{- if not (include "allot.foreign" (list $ "v1" "Namespace" .)) }}
---
apiVersion: v1
kind: Namespace
{{ include "allot.metadata" (list .) }}
    pod-security.kubernetes.io/enforce: {{ if and $.Values.hostNetwork (eq . $.Values.settings.namespace) }}privileged{{ else }}restricted{{ end }}
{{- end }}
{{- end }}
