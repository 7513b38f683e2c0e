# Karpenter on AWS. NOT TRIED ON AWS: check it against your provider's release.
# Its repair policies and timeouts follow from the kind of the NodeClass. Give repairs or timeouts only if yours differ.
# It needs CLUSTER_NAME and AWS_REGION, and the role and tags of Karpenter's getting-started guide.
version: 1
name: aws
nodeClass:
  apiVersion: karpenter.k8s.aws/v1
  kind: EC2NodeClass
  spec:
    role: KarpenterNodeRole-${CLUSTER_NAME}
    amiSelectorTerms:
      - alias: al2023@latest
    subnetSelectorTerms:
      - tags: {karpenter.sh/discovery: "${CLUSTER_NAME}"}
    securityGroupSelectorTerms:
      - tags: {karpenter.sh/discovery: "${CLUSTER_NAME}"}
nodePool:
  apiVersion: karpenter.sh/v1
  kind: NodePool
  spec:
    template:
      spec:
        requirements:
          - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
          - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}
sizes: {small: c5.large, medium: c5.xlarge, large: c5.4xlarge}
zones: ["${AWS_REGION}a", "${AWS_REGION}b", "${AWS_REGION}c"]
capabilities: [spot, arm64]
details:
  label: {key: karpenter.k8s.aws/instance-category, value: m}
  driftPatch:
    spec: {userData: "# drifted"}
controller: {namespace: kube-system, deployment: karpenter}
