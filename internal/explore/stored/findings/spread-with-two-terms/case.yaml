apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: launches-are-used/refused/topology-spread
knownBug:
  problem: For a pod whose node affinity has several terms, the skew is reckoned over one term's domains, so Karpenter counts on a place that the scheduler refuses.
  cause: "pkg/controllers/provisioning/scheduling/topologygroup.go: domainMinCount is given the domains of the term that is being tried"
  needs: ["nodeSelectorTerms[1]"]
  alsoShowsAs: [nothing-waits-in-vain/nominated/topology-spread, launches-are-used/endless/topology-spread]
