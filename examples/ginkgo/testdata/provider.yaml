version: 1
name: acme
context: sawhorse # that of sawhorse exec
nodeClass:
  apiVersion: karpenter.kwok.sh/v1alpha1
  kind: KWOKNodeClass
  metadata: {name: acme}
capabilities: [spot]
repairs:
  - {condition: KWOKUnhealthy=True, toleration: 30s}
details:
  driftPatch:
    metadata:
      annotations: {sawhorse.test/image: acme-linux-2}
    spec: {nodeRegistrationDelay: 1s}
