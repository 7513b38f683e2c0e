# Another team's work on a shared cluster. Each pod fills a node, so that consolidation has nowhere to move it but to a spec's node.
apiVersion: v1
kind: Namespace
metadata: {name: acme}
---
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata: {name: acme}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  template:
    metadata:
      labels: {acme.example/team: shop}
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: acme}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c-2x-amd64-linux]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: topology.kubernetes.io/zone, operator: In, values: [test-zone-a, test-zone-b]}
  disruption:
    consolidateAfter: 0s
    budgets: [{nodes: 100%}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: acme-batch}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: acme}
      taints: [{key: acme.example/batch, effect: NoSchedule}]
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c-1x-amd64-linux]}
        - {key: topology.kubernetes.io/zone, operator: In, values: [test-zone-a]}
  disruption: {consolidateAfter: Never}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tolerant, namespace: acme}
spec:
  selector:
    matchLabels: {app: tolerant}
  template:
    metadata:
      labels: {app: tolerant, steady: "true"}
    spec:
      tolerations: [{operator: Exists}]
      # The anchor has room for any pod, and no hostname.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: Exists}]}]
      containers: [{name: app, image: app, resources: {requests: {cpu: 1200m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: spread, namespace: acme}
spec:
  replicas: 2
  selector:
    matchLabels: {app: spread}
  template:
    metadata:
      labels: {app: spread, steady: "true"}
    spec:
      topologySpreadConstraints:
        - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: spread}}}
      containers: [{name: app, image: app, resources: {requests: {cpu: 1200m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: batch, namespace: acme}
spec:
  selector:
    matchLabels: {app: batch}
  template:
    metadata:
      labels: {app: batch}
    spec:
      nodeSelector: {karpenter.sh/nodepool: acme-batch}
      tolerations: [{key: acme.example/batch}]
      containers: [{name: app, image: app}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network, namespace: acme}
spec:
  selector:
    matchLabels: {app: network}
  template:
    metadata:
      labels: {app: network}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: app, image: app}]
