apiVersion: sawhorse.test/v1alpha1
kind: Case
featureGates: {CapacityBuffer: true}
signature: disruption-strands-nobody/restless/Underutilized
knownBug:
  problem: A pod that consolidation moves lands on the node that holds a CapacityBuffer, which then gets another, and so on for ever.
  cause: "pkg/controllers/disruption/helpers.go: SimulateScheduling counts on the pod filling a node, where the scheduler prefers the buffer's empty one"
  report: https://github.com/kubernetes-sigs/karpenter/issues/3196
  needs: [CapacityBuffer]
  alsoShowsAs: [disruption-strands-nobody/restless/Empty]
