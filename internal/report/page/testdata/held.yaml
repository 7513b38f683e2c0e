# A pod that holds its node for longer than the rehearsal lasts.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: batch}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      terminationGracePeriod: 24h
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m6i]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: train}
spec:
  selector:
    matchLabels: {app: train}
  template:
    metadata:
      labels: {app: train}
      annotations: {karpenter.sh/do-not-disrupt: "true"}
    spec:
      containers:
        - {name: train, image: example.com/train:1, resources: {requests: {cpu: "1"}}}
