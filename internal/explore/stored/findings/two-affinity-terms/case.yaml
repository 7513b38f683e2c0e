apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: launches-are-used/refused/pod-affinity
knownBug:
  problem: A pod with two terms of affinity gets a place where each is met by another pod, while the scheduler wants one pod that meets both.
  cause: "pkg/controllers/provisioning/scheduling/topology.go: newForAffinities makes a group of each term, and each counts its own pods"
  needs: ["podAffinity.requiredDuringSchedulingIgnoredDuringExecution[1]"]
  alsoShowsAs: [launches-are-used/endless/pod-affinity, nothing-waits-in-vain/nominated/pod-affinity]
