# The pods begin in old, and can go only to another zone once it is deleted.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: old}
spec:
  weight: 50
  disruption: {consolidateAfter: Never}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c6i.xlarge]}
        - {key: topology.kubernetes.io/zone, operator: In, values: [eu-west-1a]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: new}
spec:
  disruption: {consolidateAfter: Never}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c6i.xlarge]}
        - {key: topology.kubernetes.io/zone, operator: In, values: [eu-west-1c]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: batch}
spec:
  disruption: {consolidateAfter: 10s, budgets: [{nodes: "1"}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      taints: [{key: batch, effect: NoSchedule}]
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c6i.large]}
