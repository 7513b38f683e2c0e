apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata: {name: system}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: system}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: system}
      requirements: []
  disruption: {consolidateAfter: Never}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: karpenter
  namespace: kube-system
  labels: {app.kubernetes.io/name: karpenter}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: karpenter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: karpenter}
    spec:
      containers:
        - name: controller
          image: controller:1.15.1
          env:
            - {name: FEATURE_GATES, value: NodeRepair=false}
