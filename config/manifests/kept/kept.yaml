# Made by hack/render-manifests from config/chart. Do not edit.
---
# Source: allot/templates/kept.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: kai-resource-reservation
  labels:
    app.kubernetes.io/part-of: allot
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    helm.sh/resource-policy: keep
---
# Source: allot/templates/kept.yaml
# The same object that KAI Scheduler writes, so that either scheduler can drive the binder. The schema
# checks only the shape: whether a request makes sense is the binder's to say, in status.reason.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bindrequests.scheduling.run.ai
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: scheduling.run.ai
  scope: Namespaced
  names: {kind: BindRequest, listKind: BindRequestList, plural: bindrequests, singular: bindrequest}
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      selectableFields:
        - jsonPath: .spec.selectedNode
        - jsonPath: .status.phase
      additionalPrinterColumns:
        - {name: Pod, type: string, jsonPath: .spec.podName}
        - {name: Node, type: string, jsonPath: .spec.selectedNode}
        - {name: Share, type: string, jsonPath: .spec.receivedGPU.portion}
        - {name: Groups, type: string, jsonPath: .spec.selectedGPUGroups}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            Asks the binder to put one pod on one node, and on the given GPUs there. Creating one amounts to
            binding the pod. A request that has succeeded stays for as long as its pod.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The scheduler's decision. It cannot be changed.
              type: object
              required: [podName, selectedNode]
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: spec is immutable; delete the request and create another
              properties:
                podName:
                  description: A pod in the request's namespace. An owner reference to it pins its UID.
                  type: string
                  minLength: 1
                  maxLength: 253
                selectedNode:
                  description: The node to bind the pod to.
                  type: string
                  minLength: 1
                  maxLength: 253
                receivedResourceType:
                  description: Fraction for a share of a GPU; otherwise Regular or MigInstance.
                  type: string
                  maxLength: 63
                receivedGPU:
                  description: How much GPU the pod gets.
                  type: object
                  properties:
                    count:
                      description: The number of devices.
                      type: integer
                      minimum: 0
                    portion:
                      description: The share of each device, as a decimal such as "0.50".
                      type: string
                      maxLength: 63
                selectedGPUGroups:
                  description: For a Fraction, one group for each device. A group is one physical GPU.
                  type: array
                  items: {type: string}
                selectedFractionalGpuGroups:
                  description: The same, as KAI Scheduler writes it from v0.18. It wins over selectedGPUGroups.
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        description: The group.
                        type: string
                      computeSharingMode:
                        description: Not used by Allot, whose shares take turns on the GPU.
                        type: string
                resourceClaimAllocations:
                  description: The devices chosen for the pod's ResourceClaims.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        description: The name of an entry in the pod's spec.resourceClaims.
                        type: string
                      allocation:
                        description: A resource.k8s.io AllocationResult.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                extendedResourceClaimAllocation:
                  description: The claim to make for extended resources that a DRA driver serves.
                  type: object
                  properties:
                    allocation:
                      description: A resource.k8s.io AllocationResult.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    deviceRequests:
                      description: The claim's resource.k8s.io DeviceRequests.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    containerMappings:
                      description: Which request serves which resource of which container.
                      type: array
                      items:
                        type: object
                        properties:
                          containerName: {type: string}
                          resourceName: {type: string}
                          requestName: {type: string}
                predictedNUMAZones:
                  description: What the scheduler expects the pod to take from each NUMA zone.
                  type: array
                  items:
                    type: object
                    properties:
                      zone: {type: string}
                      amount:
                        type: object
                        additionalProperties: {x-kubernetes-int-or-string: true}
                backoffLimit:
                  description: How many failed attempts may be followed by another.
                  type: integer
                  format: int32
                  minimum: 0
            status:
              description: The outcome, written by the binder.
              type: object
              properties:
                phase:
                  description: Absent or Pending while the request is open.
                  type: string
                  enum: ["", Pending, Succeeded, Failed]
                reason:
                  description: Why the request failed.
                  type: string
                failedAttempts:
                  description: How many attempts have failed.
                  type: integer
                  format: int32
                  minimum: 0
---
# Source: allot/templates/kept.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.allot.gpu
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: allot.gpu
  scope: Cluster
  names: {kind: Queue, listKind: QueueList, plural: queues, singular: queue}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Parent, type: string, jsonPath: .spec.parent}
        - {name: Quota, type: string, jsonPath: .spec.quota.gpu, description: GPUs guaranteed}
        - {name: Used, type: string, jsonPath: .status.used.gpu, description: GPUs in use}
        - {name: Borrowed, type: string, jsonPath: .status.borrowed.gpu, description: GPUs in use above quota}
        - {name: Pending, type: integer, jsonPath: .status.pending, description: Pods waiting}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            A team's share of the cluster. Pods join with the label allot.gpu/queue. A resource named in
            neither quota nor limit is not rationed.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              default: {}
              properties:
                quota:
                  description: >-
                    What the queue is guaranteed, by gpu, cpu, memory or gpu/<model>. Quote fractions: "2.5".
                    Idle quota is lent to other queues.
                  type: object
                  maxProperties: 64
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    maxLength: 32
                    pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][-+]?[0-9]+)?$'
                  x-kubernetes-validations:
                    - rule: self.all(k, k in ['gpu', 'cpu', 'memory'] || (k.startsWith('gpu/') && k != 'gpu/'))
                      message: the keys are gpu, cpu, memory and gpu/<model>
                limit:
                  description: The most that the queue may use, borrowing included. The keys are as in quota.
                  type: object
                  maxProperties: 64
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    maxLength: 32
                    pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][-+]?[0-9]+)?$'
                  x-kubernetes-validations:
                    - rule: self.all(k, k in ['gpu', 'cpu', 'memory'] || (k.startsWith('gpu/') && k != 'gpu/'))
                      message: the keys are gpu, cpu, memory and gpu/<model>
                weight:
                  description: The queue's part of idle quota, relative to its siblings.
                  type: integer
                  format: int32
                  minimum: 0
                  default: 1
                parent:
                  description: The queue that this one is part of.
                  type: string
                  maxLength: 253
                reclaimable:
                  description: Whether pods may be evicted to give back what the queue has borrowed.
                  type: boolean
                  default: true
                minRuntime:
                  description: How long a pod runs before it may be evicted, such as 90s or 1h30m.
                  type: string
                  maxLength: 32
                  pattern: '^([0-9]+(ms|s|m|h))+$'
                namespaces:
                  description: The namespaces that may use the queue. Empty means all.
                  type: array
                  x-kubernetes-list-type: set
                  items:
                    type: string
                    maxLength: 63
                    pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
            status:
              type: object
              properties:
                used:
                  description: What the pods of the queue and its descendants hold.
                  type: object
                  additionalProperties: {type: string}
                borrowed:
                  description: The part of used that is above quota.
                  type: object
                  additionalProperties: {type: string}
                fairShare:
                  description: The quota, and the queue's part of what others leave idle.
                  type: object
                  additionalProperties: {type: string}
                pending:
                  description: The number of pods waiting.
                  type: integer
                  minimum: 0
                message:
                  description: What is wrong with the queue, if anything.
                  type: string
