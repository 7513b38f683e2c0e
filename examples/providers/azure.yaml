# Karpenter on Azure, with Cilium. NOT TRIED ON AZURE: check it against your provider's release.
# Its repair policies and timeouts follow from the kind of the NodeClass. Give repairs or timeouts only if yours differ.
# It needs AZURE_LOCATION.
version: 1
name: azure
nodeClass:
  apiVersion: karpenter.azure.com/v1beta1
  kind: AKSNodeClass
  spec:
    imageFamily: Ubuntu2204
nodePool:
  apiVersion: karpenter.sh/v1
  kind: NodePool
  spec:
    template:
      metadata:
        labels:
          kubernetes.azure.com/ebpf-dataplane: cilium
      spec:
        startupTaints:
          - {key: node.cilium.io/agent-not-ready, value: "true", effect: NoExecute}
        requirements:
          - {key: karpenter.azure.com/sku-family, operator: In, values: [D]}
sizes: {small: Standard_D2s_v3, medium: Standard_D4s_v3, large: Standard_D16s_v3}
zones: ["${AZURE_LOCATION}-1", "${AZURE_LOCATION}-2", "${AZURE_LOCATION}-3"]
capabilities: [spot]
details:
  driftPatch:
    spec: {imageFamily: AzureLinux}
# Where AKS runs Karpenter for you there is no Deployment: give karpenterRelease and featureGates instead.
controller: {namespace: kube-system, deployment: karpenter}
