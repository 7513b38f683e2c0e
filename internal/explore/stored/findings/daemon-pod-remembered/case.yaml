apiVersion: sawhorse.test/v1alpha1
kind: Case
restartAtRest: true
signature: restart-changes-nothing/launched
knownBug:
  problem: When a DaemonSet is edited so that it has no pods, room is left for its old pod until a restart, and a pod that needs that room gets no node.
  cause: "pkg/controllers/state/cluster.go: UpdateDaemonSet keeps the last pod that it saw when it finds none"
  needs: [DaemonSet.spec.template.spec.nodeSelector, DaemonSet.spec.template.metadata.annotations.example.com/revision]
