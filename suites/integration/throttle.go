package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
)

// Karpenter has a limit for each kind of object.
var throttled = framework.Spec{
	ID:       "integration-19",
	Name:     "writes NodeClaims no faster than kube-client-qps and kube-client-burst allow",
	Settings: provider.Settings{Flags: map[string]string{"kube-client-qps": "1", "kube-client-burst": "2"}},
	Needs:    []provider.Capability{provider.LogsRequests}, MaxNodes: 4, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const burst = 2
		steps.Fill(ctx, sim, sim.NodePool(ctx), 4)
		writes := sim.History.Writes("nodeclaims", "nodeclaims/status")
		Expect(len(writes)).To(BeNumerically(">", 5*burst))
		Expect(writes[len(writes)-1].At.Sub(writes[0].At)).To(BeNumerically(">", time.Duration(len(writes)-burst)*time.Second-history.Skew))
	},
}
