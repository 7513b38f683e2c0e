# Karpenter's own KWOK provider, on the embedded cluster: make upstream
version: 1
name: karpenter-kwok
controller:
  # Sawhorse's module requires this release, so building there shares the build cache. Outside the checkout, use the
  # three lines of karpenter-v1.5.5.yaml instead. The embedded cluster has this release's KWOKNodeClass already.
  dir: ../..
  package: sigs.k8s.io/karpenter/kwok
nodeClass:
  apiVersion: karpenter.kwok.sh/v1alpha1
  kind: KWOKNodeClass
  metadata: {name: default}
nodePool:
  apiVersion: karpenter.sh/v1
  kind: NodePool
  spec:
    template:
      spec:
        requirements:
          - {key: kubernetes.io/os, operator: In, values: [linux]}
repairs:
  - {condition: Ready=False, toleration: 10m, drainBound: 0s}
  - {condition: Ready=Unknown, toleration: 10m, drainBound: 0s}
  - {condition: KWOKUnhealthy=True, toleration: 30s, drainBound: 45s}
  - {condition: KWOKRebootRequired=True, toleration: 30s, drainBound: 1m, reboot: true}
sizes: {small: c-2x-amd64-linux, medium: c-4x-amd64-linux, large: c-16x-amd64-linux}
zones: [test-zone-a, test-zone-b, test-zone-c, test-zone-d]
capabilities: [spot, arm64]
details:
  label: {key: karpenter.kwok.sh/instance-family, value: m}
