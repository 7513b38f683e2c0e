package metrics

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// budgetShown pins the spelling of the reason, which surplus.Allowed leaves open for the sake of older releases.
var budgetShown = framework.Spec{
	ID:    "metrics-09",
	Name:  "shows how many disruptions a budget allows, under the reason in lower case",
	Since: "v1.15.0", MaxNodes: 2, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim)
		surplus.Empty(ctx, sim, pool, 2)
		gauge := func() []float64 {
			return sim.Metric(ctx, "nodepools_allowed_disruptions", labels{"nodepool": pool.Name, "reason": "empty"})
		}
		Eventually(ctx, gauge).Within(timing.SeveralLoops+sim.Timeouts.React).Should(ConsistOf(0.0), "under a budget of 0")

		By("raising the budget")
		surplus.Allow(ctx, sim, pool, "2")
		Eventually(ctx, gauge).Within(timing.DisruptionLoop+sim.Timeouts.React).Should(ConsistOf(2.0), "under a budget of 2")
	},
}
