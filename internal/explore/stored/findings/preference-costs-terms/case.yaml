apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: nothing-waits-in-vain/servable/node-affinity
knownBug:
  problem: A pod with a preference that cannot be met gets no node, unless the last term of its required node affinity can be met.
  cause: "pkg/controllers/provisioning/scheduling/preferences.go: Relax drops required terms before any preference, and never goes back to them"
  needs: [preferredDuringSchedulingIgnoredDuringExecution, "nodeSelectorTerms[1]"]
  alsoShowsAs: [nothing-waits-in-vain/servable, nothing-is-stuck/drifted]
