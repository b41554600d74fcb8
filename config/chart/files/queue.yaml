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
