# A NodePool of small nodes, and a Deployment that needs two of them. See docs/playground.md.
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata:
  name: tour
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: tour
spec:
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 30m
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: tour}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c-2x-amd64-linux]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      nodeSelector: {karpenter.sh/nodepool: tour}
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10 # never pulled: no container runs
          resources:
            requests: {cpu: 1500m}
