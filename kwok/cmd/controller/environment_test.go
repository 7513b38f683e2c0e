package main

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestBadEnvironmentIsExplained(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", "")
	g.Expect(checkEnvironment()).To(MatchError(ContainSubstring("set KUBECONFIG")))

	g.Expect(checkGates("NodeRepair=true, NodeOverlay=false,")).To(Succeed())
	g.Expect(checkGates("NodeRepiar=false")).To(MatchError(ContainSubstring(`no feature gate "NodeRepiar"; this Karpenter has NodeRepair`)))

	t.Setenv("REPAIR_POLICIES", `[{"type": "Ready"}]`)
	_, err := repairPolicies()
	g.Expect(err).To(MatchError(ContainSubstring(`unknown field "type"`)))
}
