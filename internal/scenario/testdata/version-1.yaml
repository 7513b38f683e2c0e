apiVersion: sawhorse.test/v1alpha1
kind: Scenario
metadata: {name: every-field}
steps:
  - at: 10m
    every: 25m
    oneOf:
      - apply: {apiVersion: sawhorse.test/v1alpha1, kind: Fault, spec: {type: NotReady, seed: 7}}
  - apply:
      - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 9}}
  - at: 5m
    apply:
      apiVersion: sawhorse.test/v1alpha1
      kind: Fault
      metadata: {name: sold-out}
      spec: {type: InsufficientCapacity, offerings: {zones: ["${MAIN_ZONE}"]}}
  - {at: 58m, restartController: 5m}
  - {at: 2h, restartController: 0s}
