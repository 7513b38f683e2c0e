apiVersion: sawhorse.test/v1alpha1
kind: Scenario
steps:
  - at: 1m
    apply:
      apiVersion: karpenter.sh/v1
      kind: NodePool
      metadata: {name: main}
      spec: {template: {spec: {taints: []}}}
