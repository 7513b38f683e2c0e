# The pool of held.yaml, edited so that its node drifts.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: batch}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      terminationGracePeriod: 24h
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i]}
