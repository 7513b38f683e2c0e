apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: rest-is-quiet/failing/static.provisioning
featureGates: {StaticCapacity: true}
knownBug:
  problem: A static pool whose requirements leave fewer values than minValues asks for is Ready and gets no node. Only the log says why.
  cause: "pkg/apis/v1/nodeclaim_validation.go: ValidateRequirement checks each requirement by itself, and the NodeClaim that joins those of one key is refused"
  needs: [minValues]
