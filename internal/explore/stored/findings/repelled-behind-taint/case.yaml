apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: nothing-waits-in-vain/servable/other
knownBug:
  problem: A pod that another's anti-affinity selects gets no node from a pool whose taint that other pod does not tolerate.
  cause: "pkg/controllers/provisioning/scheduling/topology.go: updateInverseAntiAffinity keeps only the domains that the repelling pod tolerates"
  needs: [taints, podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution]
  alsoShowsAs: [nothing-waits-in-vain/servable]
