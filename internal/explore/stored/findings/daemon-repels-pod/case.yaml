apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: launches-are-used/endless/pod-anti-affinity
knownBug:
  problem: A pod that must not run beside a DaemonSet's pods gets one useless node after another.
  cause: "pkg/controllers/provisioning/scheduling/topology.go: a DaemonSet's pod is counted in no domain until it exists"
  needs: [DaemonSet, podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution]
  alsoShowsAs: [launches-are-used/refused/pod-anti-affinity]
