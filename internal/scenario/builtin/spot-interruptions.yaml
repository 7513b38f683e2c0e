# Twice an hour the cloud reclaims one spot instance. Once an hour it reclaims about half, and has no more for a while.
apiVersion: sawhorse.test/v1alpha1
kind: Scenario
steps:
  - at: 1m
    every: 30m
    apply:
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        spec:
          type: Interrupted
          target:
            selector:
              matchLabels: {karpenter.sh/capacity-type: spot}
          count: 1
          duration: 1m
  - at: 15m
    every: 1h
    apply:
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        metadata: {name: no-spot}
        spec: {type: InsufficientCapacity, offerings: {capacityTypes: [spot]}, remembered: true, duration: 10m}
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        metadata: {name: wave}
        spec:
          type: Interrupted
          target:
            selector:
              matchLabels: {karpenter.sh/capacity-type: spot}
          percent: 50
          duration: 10s
