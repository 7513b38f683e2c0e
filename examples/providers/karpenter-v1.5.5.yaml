# Karpenter's own KWOK provider, on the embedded cluster: make upstream UPSTREAM=v1.5.5
version: 1
name: karpenter-kwok
controller:
  module: sigs.k8s.io/karpenter@v1.5.5
  package: ./kwok
  crds: [kwok/apis/crds]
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
  - {condition: Ready=False, toleration: 10m}
  - {condition: Ready=Unknown, toleration: 10m}
sizes: {small: c-2x-amd64-linux, medium: c-4x-amd64-linux, large: c-16x-amd64-linux}
zones: [test-zone-a, test-zone-b, test-zone-c, test-zone-d]
capabilities: [spot, arm64]
details:
  label: {key: karpenter.kwok.sh/instance-family, value: m}
