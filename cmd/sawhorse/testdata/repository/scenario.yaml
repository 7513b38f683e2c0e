apiVersion: sawhorse.test/v1alpha1
kind: Scenario
steps:
  - at: 10s
    delete: {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: old}}
  - at: 5m
    delete: {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}}
  - at: 6m
    apply:
      apiVersion: sawhorse.test/v1alpha1
      kind: Fault
      metadata: {name: main-zone}
      spec:
        type: Vanishes
        target:
          selector:
            matchLabels: {topology.kubernetes.io/zone: "${MAIN_ZONE}"}
        count: 1
