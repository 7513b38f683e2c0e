apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata:
  name: theirs
  annotations: {example.com/password: hunter2}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: theirs
spec:
  template:
    metadata:
      labels: {example.com/network: mesh}
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: theirs}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
  disruption: {consolidateAfter: Never}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - {name: web, image: web}
---
# Somebody's copy of an object of a sandbox, which has kept its labels.
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata:
  name: copied
  labels: {sawhorse.test/sandbox: saw-bcdfg, sawhorse.test/run: earlier}
