package metrics

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
)

var costFollows = framework.Spec{
	ID:    "metrics-19",
	Name:  "lowers a pool's cost by one node's price as each of three like nodes goes, and counts no error",
	Since: exactSince, Needs: []provider.Capability{provider.NamedSizes, provider.ThreeZones}, MaxNodes: 3, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const cost = "nodepools_cost_total"
		pool := sim.NodePool(ctx, nodepool.Allow(corev1.LabelTopologyZone, sim.Provider.Zones[0]))
		ofPool := labels{"nodepool": pool.Name}
		web, _ := steps.Fill(ctx, sim, pool, 1)
		expectFigures(ctx, sim, poolRefresh, shows(cost, ofPool, BeNumerically(">", 0)))
		price := sim.Metric(ctx, cost, ofPool)[0]
		web.Scale(ctx, 3)
		nodes := web.AwaitReady(ctx)
		steps.Vacate(ctx, sim, web)

		for gone, node := range nodes {
			expectFigures(ctx, sim, poolRefresh, shows(cost, ofPool, float64(len(nodes)-gone)*price))
			sim.Delete(ctx, node.Claim())
			sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		}
		expectFigures(ctx, sim, poolRefresh, shows(cost, ofPool, 0), absent("nodepools_cost_tracker_errors_total", ofPool))
	},
}
