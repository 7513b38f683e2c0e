apiVersion: sawhorse.test/v1alpha1
kind: Case
flags: {ignore-dra-requests: "false", min-values-policy: BestEffort}
signature: nothing-waits-in-vain/unexplained/devices
knownBug:
  problem: With best-effort minValues, a pod whose device fewer instance types have than minValues asks for gets no node. Only the log says why.
  cause: "pkg/controllers/provisioning/scheduling/nodeclaim.go: tryVolumeAlternative relaxes minValues before it drops the types without the device, and the NodeClaim is refused"
  needs: [minValues, resourceClaims]
  alsoShowsAs: [rest-is-quiet/failing/provisioner]
