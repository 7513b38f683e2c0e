apiVersion: sawhorse.test/v1alpha1
kind: Scenario
steps:
  - at: 1m
    apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec: {replicas: 2}
