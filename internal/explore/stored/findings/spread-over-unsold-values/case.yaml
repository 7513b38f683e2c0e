apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: nothing-waits-in-vain/servable/topology-spread
knownBug:
  problem: A pod that spreads stays Pending for a value that only instance types which its pool rules out have.
  cause: "pkg/controllers/provisioning/scheduling/topology.go: buildDomainGroups narrows each key by itself, and keeps the instance types that fail another"
  report: https://github.com/kubernetes-sigs/karpenter/issues/3272
  needs: [topologyKey=kubernetes.io/arch]
