package repair

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// standaloneSpecs are about NodeClaims that belong to no pool.
func standaloneSpecs() []framework.Spec {
	return append(inMode(repairmode.Default, standaloneKept), inMode(repairmode.Legacy, standaloneDeleted, standaloneBlocked)...)
}

func standalone(ctx context.Context, sim *framework.Sandbox, count int) []history.Machine {
	GinkgoHelper()
	nodes := lo.Times(count, func(int) history.Machine { return sim.NodeClaim(ctx) })
	for _, node := range nodes {
		sim.Await(ctx, node.Initialized, sim.Timeouts.Provision)
	}
	return nodes
}

var standaloneKept = framework.Spec{
	ID:    "repair-22",
	Name:  "keeps an unhealthy node that has no pool, and says why",
	Needs: steps.NeedsUnhealthy, MaxNodes: 3, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web := sim.Deploy(ctx, sim.NodePool(ctx))
		alone, pooled := standalone(ctx, sim, 1)[0], web.AwaitReady(ctx)[0]

		problem := steps.MakeUnhealthy(ctx, sim, alone)
		sim.Never(ctx, problem.Toleration+2*timing.DisruptionLoop, alone.Touched)
		Expect(alone.Events()).To(HaveEvent("DisruptionBlocked", "requires a NodePool"))

		problem = steps.MakeUnhealthy(ctx, sim, pooled)
		repairmode.Default.ExpectRepair(ctx, sim, pooled, problem.Reported, problem.Toleration)
	},
}

var standaloneDeleted = framework.Spec{
	ID: "repair-22", Variant: "legacy",
	Name:  "deletes an unhealthy node that has no pool in legacy mode",
	Needs: steps.NeedsUnhealthy, MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		alone := standalone(ctx, sim, 1)[0]
		problem := steps.MakeUnhealthy(ctx, sim, alone)
		repairmode.Legacy.ExpectRepair(ctx, sim, alone, problem.Reported, problem.Toleration)
	},
}

var standaloneBlocked = framework.Spec{
	ID: "repair-22", Variant: "breaker-legacy",
	Name:  "weighs unhealthy nodes that have no pool against all Nodes of the cluster in legacy mode",
	Since: repairmode.Legacy.FirstToRetry(), Needs: steps.NeedsUnhealthy, MaxNodes: 6, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const enoughForTwo = 6
		missing := enoughForTwo - 2 - len(sim.History.Nodes().Current())
		if missing < 1 {
			Skip("the cluster has so many Nodes that two unhealthy ones do not trip the breaker")
		}
		alone := standalone(ctx, sim, 2)
		expectBlocked(ctx, sim, repairmode.Legacy, steps.MakeUnhealthy(ctx, sim, alone...), alone...)

		By("growing the cluster to six Nodes")
		_, healthy := steps.Fill(ctx, sim, sim.NodePool(ctx), missing)
		expectReleased(ctx, sim, repairmode.Legacy, healthy[0].Initialized(), alone...)
	},
}
