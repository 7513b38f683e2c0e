apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: nothing-waits-in-vain/servable/pod-anti-affinity
knownBug:
  problem: A pod with affinity or anti-affinity for a zone gets no node from a pool whose only taint is PreferNoSchedule.
  cause: "pkg/controllers/provisioning/scheduling/topologydomaingroup.go: ForEachDomain leaves out the domains behind any taint, and is not asked again when the pod is relaxed"
  needs: [effect=PreferNoSchedule]
  alsoShowsAs: [nothing-waits-in-vain/servable/pod-affinity, nothing-waits-in-vain/servable/topology-spread]
