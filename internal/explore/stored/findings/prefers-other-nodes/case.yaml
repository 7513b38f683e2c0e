apiVersion: sawhorse.test/v1alpha1
kind: Case
signature: nothing-waits-in-vain/unexplained/other
knownBug:
  problem: A pod that only prefers nodes which are not Karpenter's gets no node, and no event.
  cause: "pkg/controllers/provisioning/provisioner.go: validateKarpenterManagedLabelCanExist takes the heaviest preference for a requirement"
  report: https://github.com/kubernetes-sigs/karpenter/issues/1265
  needs: [preference.matchExpressions.key=karpenter.sh/nodepool, operator=DoesNotExist]
  alsoShowsAs: [nothing-waits-in-vain/unexplained, nothing-waits-in-vain/servable]
