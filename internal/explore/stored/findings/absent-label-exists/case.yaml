apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: launches-are-used/unfit/node-affinity
knownBug:
  problem: A pod that asks for a provider's optional label to exist, and rules out one of its values, gets a node without that label.
  cause: "pkg/scheduling/requirement.go: Operator calls the intersection of Exists and NotIn just NotIn, which Intersects lets meet DoesNotExist"
  needs: [operator=NotIn, operator=Exists, key=sawhorse.test/reservation-id]
  alsoShowsAs: [launches-are-used/endless/node-affinity, nothing-waits-in-vain/nominated/node-affinity]
