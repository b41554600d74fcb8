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
