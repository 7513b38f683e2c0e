apiVersion: sawhorse.test/v1alpha1
kind: Scenario
steps:
  - at: 10s
    apply:
      - apiVersion: karpenter.k8s.aws/v1
        kind: EC2NodeClass
        metadata: {name: default}
        spec: {amiSelectorTerms: [{alias: bottlerocket@latest}], kubelet: {maxPods: 2}}
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        spec: {type: InsufficientCapacity, offerings: {instanceTypes: [c6g.large]}}
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        spec: {type: HostFails, count: 1}
