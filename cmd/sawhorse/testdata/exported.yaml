# The output of kubectl get on an AWS cluster at 2027-01-09T12:00Z, shortened. The node old has ten minutes to live, stale
# has drifted, idle has been empty for 45 minutes of its 60, and steady has no reason to go. The node system is not Karpenter's.
apiVersion: v1
kind: List
items:
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general, annotations: {karpenter.sh/nodepool-hash: "42", karpenter.sh/nodepool-hash-version: v3}}
    spec:
      disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 1h, budgets: [{nodes: 100%}]}
      template:
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
          requirements:
            - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m6i]}
  - apiVersion: karpenter.k8s.aws/v1
    kind: EC2NodeClass
    metadata: {name: default}
    spec: {amiSelectorTerms: [{alias: al2023@latest}]}
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata:
      name: general-old
      creationTimestamp: "2026-12-10T12:10:00Z"
      annotations: &hash {karpenter.sh/nodepool-hash: "42", karpenter.sh/nodepool-hash-version: v3}
      labels: &labels
        karpenter.sh/nodepool: general
        karpenter.sh/capacity-type: on-demand
        karpenter.k8s.aws/instance-family: m6i
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
        node.kubernetes.io/instance-type: m6i.large
        topology.kubernetes.io/zone: eu-west-1b
        topology.k8s.aws/zone-id: euw1-az3
    spec: &claim {expireAfter: 720h, nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}
    status:
      nodeName: old
      capacity: &capacity {cpu: "2", memory: 7577Mi, pods: "29"}
      allocatable: &allocatable {cpu: 1930m, memory: 6903Mi, pods: "29"}
      conditions: [&initialized {type: Initialized, status: "True"}]
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata: {name: general-stale, creationTimestamp: "2027-01-02T00:00:00Z", annotations: *hash, labels: *labels}
    spec: *claim
    status: {nodeName: stale, capacity: *capacity, allocatable: *allocatable, conditions: [*initialized, {type: Drifted, status: "True", reason: AMIDrift}]}
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata: {name: general-idle, creationTimestamp: "2027-01-02T00:00:00Z", annotations: *hash, labels: *labels}
    spec: {<<: *claim, taints: [{key: example.com/batch, effect: NoSchedule}]}
    status: {nodeName: idle, capacity: *capacity, allocatable: *allocatable, lastPodEventTime: "2027-01-09T11:15:00Z", conditions: [*initialized]}
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata: {name: general-steady, creationTimestamp: "2027-01-02T00:00:00Z", annotations: *hash, labels: *labels}
    spec: *claim
    status: {nodeName: steady, capacity: *capacity, allocatable: *allocatable, conditions: [*initialized]}
  - apiVersion: v1
    kind: Node
    metadata: {name: system, creationTimestamp: "2026-06-01T00:00:00Z", labels: {eks.amazonaws.com/nodegroup: system}}
    spec: {taints: [{key: CriticalAddonsOnly, effect: NoSchedule}]}
    status: {capacity: *capacity, allocatable: *allocatable, conditions: [{type: Ready, status: "True", lastHeartbeatTime: "2027-01-09T12:00:00Z"}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: dns, namespace: kube-system}
    spec:
      selector: {matchLabels: {app: dns}}
      template:
        metadata: {labels: {app: dns}}
        spec: &dns
          nodeSelector: {eks.amazonaws.com/nodegroup: system}
          tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
          containers: [{name: dns, image: example.com/dns}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: dns-5d78c-abcde
      namespace: kube-system
      labels: {app: dns, pod-template-hash: 5d78c}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: dns-5d78c, controller: true}]
    spec: {<<: *dns, nodeName: system}
    status: &running {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: orders-1
      namespace: shop
      ownerReferences: &operator [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: orders, controller: true}]
    spec:
      nodeName: old
      containers: &database [{name: postgres, image: example.com/postgres, resources: {requests: {cpu: 1500m}}}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: orders-1}}]
    status: *running
  - apiVersion: v1
    kind: Pod
    metadata: {name: orders-2, namespace: shop, ownerReferences: *operator}
    spec: {nodeName: steady, containers: *database}
    status: *running
  - apiVersion: v1
    kind: Pod
    metadata: {name: orders-3, namespace: shop, ownerReferences: *operator}
    spec: {nodeName: stale, containers: *database}
    status: *running
