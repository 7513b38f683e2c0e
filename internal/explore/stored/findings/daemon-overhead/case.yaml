apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: launches-are-used/daemon-refused/resources
knownBug:
  problem: Until Karpenter has seen one of a DaemonSet's pods, it leaves no room for their RuntimeClass's overhead, so a pod stays Pending on a new node.
  cause: "pkg/utils/daemonset/daemonset.go: PodForDaemonSet copies the template, and only admission adds the overhead"
  needs: [DaemonSet.spec.template.spec.runtimeClassName]
  alsoShowsAs: [launches-are-used/refused/resources, launches-are-used/endless/resources]
