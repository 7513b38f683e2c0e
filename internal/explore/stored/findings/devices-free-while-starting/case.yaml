apiVersion: sawhorse.test/v1alpha1
kind: Case
flags: {ignore-dra-requests: "false"}
signature: launches-are-used/refused/devices
knownBug:
  problem: Until a node is initialized, a device that a pod holds there counts as free, so the next pod is promised it and gets its own node late.
  cause: "pkg/controllers/provisioning/scheduling/dra.go: ResourceSlices gives such a node all its instance type's devices"
  needs: [StatefulSet.spec.replicas, StatefulSet.spec.template.spec.resourceClaims]
