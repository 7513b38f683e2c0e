apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: launches-are-used/unfit/node-affinity
knownBug:
  problem: A pod that asks for two values of one custom label, even if it only prefers one of them, gets a node without that label.
  cause: "pkg/scheduling/requirement.go: Operator calls an empty intersection DoesNotExist, which Compatible allows for a label that the pool lacks"
  needs: [affinity.nodeAffinity, key=example.com/team]
  alsoShowsAs: [launches-are-used/endless/node-affinity, nothing-waits-in-vain/nominated/node-affinity]
