{{- with .Values.settings.reservation -}}
apiVersion: v1
kind: ServiceAccount
{{ include "allot.metadata" (list .serviceAccount .namespace) }}
---
# The policy allot-reservation narrows this to what a reservation reports.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "allot.metadata" (list "allot-reservation" .namespace) }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, patch]}
---
{{ include "allot.binding" (dict "name" "allot-reservation" "namespace" .namespace "account" .serviceAccount "accountNamespace" .namespace) }}
---
# An uninstall deletes the reservations' account. That is the moment to warn.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "allot.metadata" (list "allot-uninstall") }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .namespace }}}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [serviceaccounts]
        resourceNames: [{{ .serviceAccount }}]
        operations: [DELETE]
  validations:
    - expression: "false"
      message: >-
        if GPUs are still shared, their pods keep running, but nothing will release the reservations;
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
