apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata:
  name: acme
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: acme
spec:
  template:
    metadata:
      labels:
        acme.example/network: mesh
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: acme}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
