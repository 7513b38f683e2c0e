package consolidation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func budgetSpecs() []framework.Spec {
	return slices.Concat(
		[]framework.Spec{emptyInTurn("count", "2"), emptyInTurn("percentage", "30%"), deletedInTurn, replacedInTurn},
		lo.Map(steps.Freezes, frozen),
		lo.Map([]karpv1.DisruptionReason{drifted, empty, underutilized}, oneReasonBlocked),
	)
}

// slowDrain outlasts the next decision, so a node that is still draining has to be counted against the budget.
const slowDrain = decision + 20*time.Second

func emptyInTurn(variant, budget string) framework.Spec {
	return framework.Spec{
		ID: "consolidation-02", Variant: variant,
		Name:     "removes four empty nodes, two at a time at most, under a budget of " + budget,
		MaxNodes: 4, Takes: 5 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := surplus.Pool(ctx, sim)
			nodes := surplus.Empty(ctx, sim, pool, 4)
			sim.DaemonSet(ctx, pool, workload.Replicas(4), workload.SlowToStop(slowDrain)).AwaitReady(ctx)

			sim.AwaitDue(ctx, steps.Touched(nodes...), surplus.Allow(ctx, sim, pool, budget), timing.Validation, timing.DisruptionLoop)
			sim.AwaitGone(ctx, 3*(decision+slowDrain)+sim.Timeouts.Terminate, nodes...)

			Expect(pool.Claims().Most(history.Disrupting)).To(Equal(2), "nodes being removed at once")
			Expect(sim.History).To(HaveDisruptedOnly(empty, nodes...))
		},
	}
}

var deletedInTurn = framework.Spec{
	ID: "consolidation-03", Variant: "delete",
	Name:  "stays within the budget as it deletes nodes whose pods fit elsewhere",
	Needs: needsSizes, MaxNodes: 4, Takes: 4 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim)
		layout := surplus.Scatter(ctx, sim, pool, 4, workload.SlowToStop(slowDrain))

		surplus.Allow(ctx, sim, pool, "2")
		awaitSurvivor(ctx, sim, pool, layout, 3*(decision+slowDrain))
		Expect(pool.Claims().Most(history.Disrupting)).To(Equal(2), "nodes being removed at once")
	},
}

var replacedInTurn = framework.Spec{
	ID: "consolidation-03", Variant: "replace",
	Name:  "stays within the budget as it replaces nodes with cheaper ones",
	Since: "v1.9.0", Needs: needsSizes, MaxNodes: 5, Takes: 5 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		// These go one decision after another, so the first must still be draining at the third.
		const drain = decision + slowDrain
		pool := surplus.Pool(ctx, sim)
		web, nodes := surplus.Oversized(ctx, sim, pool, 3, workload.SlowToStop(drain))

		surplus.Allow(ctx, sim, pool, "2")
		sim.AwaitGone(ctx, 2*(decision+sim.Timeouts.Provision+drain)+sim.Timeouts.Terminate, nodes...)

		Expect(pool.Claims().Most(history.Disrupting)).To(Equal(2), "nodes being replaced at once")
		Expect(sim.History).To(HaveDisruptedOnly(underutilized, nodes...))
		Expect(web.AwaitReady(ctx)).To(HaveEach(WithTransform(steps.Size, Not(Equal(sim.Provider.Sizes.Large)))))
		Expect(pool.EverLaunched()).To(HaveLen(6))
		steps.ExpectPunctual(timing.Validation, lo.Map(nodes, func(node history.Machine, _ int) time.Duration {
			return node.Tainted().At.Sub(node.Events().Saying("ConsolidationCandidate").First("it was a candidate").At)
		}))
	},
}

func frozen(freeze steps.Freeze, _ int) framework.Spec {
	return framework.Spec{
		ID: "consolidation-04", Variant: freeze.Variant,
		Name:  "keeps underused nodes " + freeze.Phrase,
		Needs: needsSizes, MaxNodes: 2, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := surplus.Pool(ctx, sim)
			layout := surplus.Scatter(ctx, sim, pool, 2)

			lift := freeze.Begin(ctx, sim, pool, timing.SeveralLoops+sim.Timeouts.React)
			sim.Never(ctx, timing.SeveralLoops, steps.Touched(layout.Nodes...))
			Expect(sim.History.Events().About(pool.Name)).To(HaveEvent("DisruptionBlocked", string(underutilized), "budget"))

			By("letting the budget end")
			sim.AwaitDue(ctx, steps.Touched(layout.Nodes...), lift(), timing.Validation, timing.DisruptionLoop)
			awaitSurvivor(ctx, sim, pool, layout, 0)
		},
	}
}

func oneReasonBlocked(blocked karpv1.DisruptionReason, _ int) framework.Spec {
	return framework.Spec{
		ID: "consolidation-14", Variant: strings.ToLower(string(blocked)),
		Name:  fmt.Sprintf("lets a budget of 0 for %s block that reason and no other", blocked),
		Needs: needsSizes, MaxNodes: 5, Takes: 4 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			By("giving each of three pools a node that is due for another reason")
			pools := map[karpv1.DisruptionReason]*framework.Pool{
				empty: surplus.Pool(ctx, sim), underutilized: surplus.Pool(ctx, sim), drifted: sim.NodePool(ctx, nodepool.Budget("0")),
			}
			surplus.Empty(ctx, sim, pools[empty], 1)
			surplus.Oversized(ctx, sim, pools[underutilized], 1)
			steps.Fill(ctx, sim, pools[drifted], 1)
			pools[drifted].Drift(ctx)

			nodes := map[karpv1.DisruptionReason]history.Machine{}
			for reason, pool := range pools {
				nodes[reason] = pool.Machines()[0]
				pool.Edit(ctx, nodepool.Budgets(karpv1.Budget{Nodes: "100%"}, karpv1.Budget{Nodes: "0", Reasons: []karpv1.DisruptionReason{blocked}}))
			}
			others := lo.Values(lo.OmitByKeys(nodes, []karpv1.DisruptionReason{blocked}))
			sim.AwaitGone(ctx, timing.SeveralLoops+sim.Timeouts.Provision+sim.Timeouts.Terminate, others...)
			sim.Never(ctx, decision+sim.Timeouts.React, nodes[blocked].Touched)
			Expect(sim.History.Events().About(pools[blocked].Name)).To(HaveEvent("DisruptionBlocked", string(blocked), "budget"))

			By("lifting the budget")
			pools[blocked].Edit(ctx, nodepool.Budget("100%"))
			sim.Await(ctx, nodes[blocked].Disrupted, decision+sim.Timeouts.React)
			for reason, node := range nodes {
				Expect(node.DisruptionReasons()).To(ConsistOf(reason))
			}
		},
	}
}
