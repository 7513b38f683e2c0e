# Each hour a node is lost while the main zone has no capacity, and later another while the whole cloud has none.
apiVersion: sawhorse.test/v1alpha1
kind: Scenario
steps:
  - at: 1m
    every: 1h
    apply:
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        metadata: {name: zone-sold-out}
        spec: {type: InsufficientCapacity, offerings: {zones: ["${MAIN_ZONE}"]}, remembered: true, duration: 15m}
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        spec:
          type: Vanishes
          target:
            selector:
              matchLabels: {topology.kubernetes.io/zone: "${MAIN_ZONE}"}
          count: 1
          duration: 1m
  - at: 25m
    every: 1h
    apply:
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        metadata: {name: all-sold-out}
        spec: {type: InsufficientCapacity, remembered: true, duration: 20m}
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        spec: {type: Vanishes, count: 1, duration: 1m}
