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
---
# The budget counts the reservations, and an uninstall deletes it. That is the moment to warn.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "allot.metadata" (list "allot-uninstall") }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .namespace }}}
    resourceRules:
      - apiGroups: [policy]
        apiVersions: [v1]
        resources: [poddisruptionbudgets]
        resourceNames: [allot-reservation]
        operations: [DELETE]
  validations:
    - expression: oldObject.?status.?expectedPods.orValue(0) == 0
      message: >-
        GPUs are still shared. Their pods keep running, but nothing will release the reservations;
        delete the namespace {{ .namespace }} once those pods have ended
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "allot.metadata" (list "allot-uninstall") }}
spec: {policyName: allot-uninstall, validationActions: [Warn]}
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
