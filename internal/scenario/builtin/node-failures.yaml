# One node at a time fails for good, in three ways an hour.
apiVersion: sawhorse.test/v1alpha1
kind: Scenario
steps:
  - at: 1m
    every: 1h
    apply:
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        spec: {type: Silent, count: 1}
  - at: 20m
    every: 1h
    apply:
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        spec: {type: DiskPressure, count: 1}
  - at: 40m
    every: 1h
    apply:
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        spec: {type: Vanishes, count: 1}
