package termination

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func emptinessSpecs() []framework.Spec {
	return append([]framework.Spec{emptied}, lo.Map(steps.Freezes, emptyButFrozen)...)
}

// consolidatable is when a node turned Consolidatable for the nth time.
func consolidatable(node history.Machine, n int) func() history.Moment {
	what := fmt.Sprintf("%s turned Consolidatable (time %d)", node, n)
	return func() history.Moment {
		onsets := node.ClaimChanges().Onsets(what, func(claim *karpv1.NodeClaim) bool {
			return history.ClaimCondition(claim, karpv1.ConditionTypeConsolidatable).Status == metav1.ConditionTrue
		})
		return lo.NthOr(onsets, n-1, history.Moment{What: what})
	}
}

var emptied = framework.Spec{
	ID:       "termination-06",
	Name:     "removes a node once it has been empty for consolidateAfter and the decision is validated",
	MaxNodes: 1, Takes: 3*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const after = 45 * time.Second
		web := sim.Deploy(ctx, sim.NodePool(ctx, nodepool.RemoveEmpty(after)))
		node := web.AwaitReady(ctx)[0]

		By("seeing that a quiet node stays while it has a pod")
		sim.Await(ctx, consolidatable(node, 1), after+sim.Timeouts.React)
		sim.Never(ctx, timing.DisruptionLoop+timing.Validation+sim.Timeouts.React, node.Touched)

		By("removing the pod")
		steps.Vacate(ctx, sim, web)
		ready := sim.AwaitDue(ctx, consolidatable(node, 2), deleted(web)(), after, 0)
		sim.AwaitDue(ctx, node.Touched, ready, timing.Validation, timing.DisruptionLoop)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonEmpty, node))
	},
}

func emptyButFrozen(freeze steps.Freeze, _ int) framework.Spec {
	return framework.Spec{
		ID: "termination-07", Variant: freeze.Variant,
		Name:     "keeps an empty node " + freeze.Phrase,
		MaxNodes: 1, Takes: 3*time.Minute + 30*time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx, nodepool.RemoveEmpty(0))
			web := sim.Deploy(ctx, pool)
			node := web.AwaitReady(ctx)[0]

			By("emptying the node under a budget of 0")
			lift := freeze.Begin(ctx, sim, pool, timing.SeveralLoops+sim.Timeouts.React)
			steps.Vacate(ctx, sim, web)
			sim.Never(ctx, timing.SeveralLoops, node.Touched)
			Expect(node.Claim()).To(HaveCondition(karpv1.ConditionTypeConsolidatable, metav1.ConditionTrue))
			Expect(sim.History.Events().About(pool.Name)).To(HaveEvent("DisruptionBlocked", "Empty", "budget"))

			By("letting the budget end")
			sim.AwaitDue(ctx, node.Touched, lift(), timing.Validation, timing.DisruptionLoop)
			sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
			Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonEmpty, node))
		},
	}
}
