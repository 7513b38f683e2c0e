apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: nothing-waits-in-vain/servable/topology-spread
knownBug:
  problem: A pod that spreads over karpenter.sh/nodepool gets no node from a pool that has none yet.
  cause: "pkg/controllers/provisioning/scheduling/topology.go: buildDomainGroups reads a pool's template, and its name is no part of that"
  needs: [topologyKey=karpenter.sh/nodepool]
