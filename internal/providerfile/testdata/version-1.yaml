# Every field of version 1. This file must load for ever.
version: 1
name: acme
kubeconfig: ~/kube/config
context: ${CLUSTER}-admin
nodeClass: manifests.yaml
nodePool:
  apiVersion: karpenter.sh/v1
  kind: NodePool
  spec:
    template:
      metadata:
        labels: {cluster: $CLUSTER, price: $$CLUSTER}
repairCondition: StorageReady=False/IOError
rebootCondition: GPUReady=False/XID13
repairs:
  - {condition: NetworkReady=False, reasonRegex: ^Link, toleration: 5m}
  - {condition: Ready=False, toleration: 30m, drainBound: 0s}
  - {condition: StorageReady=False, toleration: 10m, priority: 5}
  - {condition: GPUReady=False, reasonRegex: ^XID, toleration: 1m, reboot: true}
timeouts: {provision: 5m, terminate: 4m, react: 20s, cleanUp: 15m}
sizes: {small: s2, medium: s4, large: s16}
zones: [a, b]
capabilities: [spot, arm64]
details:
  extendedResource: acme.example/gpu
  label: {key: acme.example/family, value: m}
  zoneAlias: acme.example/zone-id
  zoneAliases: [z1, z2]
  csiDriver: disk.acme.example
  volumeLimit: 8
  driftPatch: {spec: {image: newer}}
workloadImage: mirror.example/pause:3.10
controller:
  namespace: karpenter
  deployment: karpenter
  karpenterRelease: v1.8.0
  featureGates: {NodeRepair: true}
  flags: {preference-policy: Ignore}
  package: ./cmd/controller
  dir: ..
  crds: [crds]
  args: [--region=north]
  env: {CLUSTER_NAME: $CLUSTER}
