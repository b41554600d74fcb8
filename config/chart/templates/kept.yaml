{{- /* What outlives an uninstall: deleting these would free GPUs under running pods. */ -}}
{{- $kai := eq .Values.settings.scheduler "kai" }}
{{- $crd := list $ "apiextensions.k8s.io/v1" "CustomResourceDefinition" "bindrequests.scheduling.run.ai" }}
{{- if not (or $kai (include "allot.foreign" $crd)) }}
{{ .Files.Get "files/bindrequest.yaml" | trim }}
---
{{- end }}
{{ .Files.Get "files/queue.yaml" | trim }}
{{- $namespace := .Values.settings.reservation.namespace }}
{{- if not (include "allot.foreign" (list $ "v1" "Namespace" $namespace)) }}
---
apiVersion: v1
kind: Namespace
{{ include "allot.metadata" (list $namespace) }}
    {{- /* KAI's own reservation pods set no seccomp profile. */}}
    pod-security.kubernetes.io/enforce: {{ ternary "baseline" "restricted" $kai }}
  annotations:
    helm.sh/resource-policy: keep
{{- end }}
