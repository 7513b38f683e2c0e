resources: [../base, pools.yaml]
patches:
  - target: {kind: ScaledObject}
    patch: |
      - {op: replace, path: /spec/minReplicaCount, value: 3}
