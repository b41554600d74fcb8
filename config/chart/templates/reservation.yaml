{{- with .Values.settings.reservation -}}
apiVersion: v1
kind: ServiceAccount
{{ include "allot.metadata" (list .serviceAccount .namespace) }}
---
# The policy allot-reservation narrows this to one annotation.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "allot.metadata" (list "allot-reservation" .namespace) }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, patch]}
---
{{ include "allot.binding" (dict "name" "allot-reservation" "namespace" .namespace "account" .serviceAccount "accountNamespace" .namespace) }}
---
# Never satisfied, so that a drain waits for each reservation until its pods have left and Allot deletes it.
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "allot.metadata" (list "allot-reservation" .namespace) }}
spec:
  minAvailable: 1000000
  selector:
    matchLabels: {app: kai-resource-reservation}
{{- if eq .priorityClassName "allot-reservation" }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "allot.metadata" (list "allot-reservation") }}
description: Reservation pods hold GPUs that other pods are using, so no scheduler may preempt them.
value: 1000000000
preemptionPolicy: Never
{{- end }}
{{- end }}
