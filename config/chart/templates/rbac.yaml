{{- $settings := .Values.settings }}
{{- $operator := dict "account" "allot" "accountNamespace" $settings.namespace -}}
apiVersion: v1
kind: ServiceAccount
{{ include "allot.metadata" (list "allot" $settings.namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "allot.metadata" (list "allot") }}
rules:
  - {apiGroups: [""], resources: [pods, nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods/binding, pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [namespaces, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [scheduling.run.ai], resources: [bindrequests], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [scheduling.run.ai], resources: [bindrequests/status], verbs: [patch]}
  - {apiGroups: [allot.gpu], resources: [queues], verbs: [get, list, watch]}
  - {apiGroups: [allot.gpu], resources: [queues/status], verbs: [patch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  # Dynamic resource allocation.
  - {apiGroups: [resource.k8s.io], resources: [resourceslices, deviceclasses, devicetaintrules], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status], verbs: [patch]}
  # Volumes that wait for their first consumer.
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, patch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, patch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}
  # Volcano's network domains.
  - {apiGroups: [topology.volcano.sh], resources: [hypernodes], verbs: [list, watch]}
  # The sizes of gangs.
  - apiGroups: [scheduling.volcano.sh, scheduling.run.ai, scheduling.x-k8s.io, scheduling.k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch]
  - {apiGroups: [scheduling.k8s.io], resources: [workloads], verbs: [list, watch]}
  - {apiGroups: [batch.volcano.sh], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list, watch]}
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs, tfjobs, xgboostjobs, jaxjobs, mpijobs, paddlejobs]
    verbs: [list, watch]
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [list, watch]}
  # Which namespaces Kueue admits work in.
  - {apiGroups: [kueue.x-k8s.io], resources: [localqueues], verbs: [list, watch]}
  # From Kubernetes 1.36, for changing a claim's allocation.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/binding], verbs: [update, patch]}
  # Who may read /metrics.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  # How the GPU Operator has set the nodes up.
  - {apiGroups: [nvidia.com], resources: [clusterpolicies], verbs: [list, watch]}
  # The webhooks' caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [allot]
    verbs: [get, list, watch, update, patch]
  {{- if include "allot.replaces" (list $ "volcano") }}
  # In the place of Volcano's scheduler. Its PodGroups have no status subresource.
  - {apiGroups: [scheduling.volcano.sh], resources: [queues], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.volcano.sh], resources: [queues/status, podgroups], verbs: [patch]}
  {{- end }}
  {{- if include "allot.replaces" (list $ "kai") }}
  # In the place of KAI's scheduler and queue controller.
  - {apiGroups: [scheduling.run.ai], resources: [queues], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.run.ai], resources: [queues/status], verbs: [patch]}
  {{- end }}
  {{- if or (include "allot.replaces" (list $ "volcano")) (include "allot.replaces" (list $ "kai")) }}
  # Whether their queues are absent, or only not served just now.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [queues.scheduling.volcano.sh, queues.scheduling.run.ai]
    verbs: [get]
  # Both take a pod's queue and priority from its owners.
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [get]}
  - {apiGroups: [batch, batch.volcano.sh], resources: [jobs, cronjobs], verbs: [get]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [get]}
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs, tfjobs, xgboostjobs, jaxjobs, mpijobs, paddlejobs, notebooks]
    verbs: [get]
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get]}
  - {apiGroups: [ray.io], resources: [rayclusters, rayjobs, rayservices], verbs: [get]}
  - {apiGroups: [sparkoperator.k8s.io], resources: [sparkapplications], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [get]}
  - {apiGroups: [serving.knative.dev], resources: [revisions, configurations, services], verbs: [get]}
  {{- end }}
  {{- if eq $settings.scheduler "kai" }}
  # What KAI Scheduler leaves to its binder.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create, patch]}
  {{- end }}
---
{{ include "allot.binding" (merge (dict "name" "allot") $operator) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "allot.metadata" (list "allot" $settings.namespace) }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [allot-ca, allot-tls, allot-scheduler-tls]
    verbs: [get, list, watch, update, patch]
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [allot], verbs: [get, update]}
  # The history of GPU time.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [allot-usage{{ range splitList " " "0 1 2 3 4 5 6 7 8 9 10 11 12 13" }}, allot-usage-{{ . }}{{ end }}]
    verbs: [get, update]
  # RBAC cannot limit a create by name.
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
{{ include "allot.binding" (merge (dict "name" "allot" "namespace" $settings.namespace) $operator) }}
{{- $owned := list $settings.reservation.namespace }}
{{- if $settings.autoscaling.enabled }}{{ $owned = append $owned $settings.autoscaling.namespace }}{{ end }}
{{- range $owned }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "allot.metadata" (list "allot-pods" .) }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
---
{{ include "allot.binding" (merge (dict "name" "allot-pods" "namespace" .) $operator) }}
{{- end }}
---
# Read-only even for namespace admins: creating a BindRequest amounts to binding a pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "allot.metadata" (list "allot-viewer") }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [scheduling.run.ai], resources: [bindrequests], verbs: [get, list, watch]}
  - {apiGroups: [allot.gpu], resources: [queues], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "allot.metadata" (list "allot-metrics-reader") }}
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
