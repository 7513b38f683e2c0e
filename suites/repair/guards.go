package repair

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// guardSpecs are about what may hold back a repair in default mode, and what may not.
func guardSpecs() []framework.Spec {
	specs := []framework.Spec{
		budgetOfZero("all-reasons", "a budget of 0", nodepool.Budget("0"), nodepool.Budget("1")),
		budgetOfZero("unhealthy", "a budget of 0 for Unhealthy", nodepool.Budget("0", karpv1.DisruptionReasonUnhealthy),
			nodepool.Budget("0", karpv1.DisruptionReasonDrifted, karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonUnderutilized)),
		doNotDisruptNode,
		doNotRepairNode,
		boundedDrain("policy", "the policy's bound", nil),
		boundedDrain("shorter-pool", "the pool's bound, where that is shorter", func(policy time.Duration) time.Duration { return policy * 2 / 3 }),
		boundedDrain("longer-pool", "the policy's bound, where the pool's is longer", func(policy time.Duration) time.Duration { return policy * 4 }),
	}
	return lo.Map(specs, func(spec framework.Spec, _ int) framework.Spec { return repairmode.Default.Only(spec) })
}

func budgetOfZero(variant, phrase string, closed, open nodepool.Option) framework.Spec {
	return framework.Spec{
		ID: "repair-08", Variant: variant,
		Name:  "waits under " + phrase + ", and repairs once that is lifted",
		Needs: steps.NeedsUnhealthy, MaxNodes: 2, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx, closed)
			sick := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]

			problem := steps.MakeUnhealthy(ctx, sim, sick)
			sim.Never(ctx, problem.Toleration+timing.SeveralLoops, sick.Touched)
			Expect(sim.History.Events().About(pool.Name)).To(HaveEvent("DisruptionBlocked", "Unhealthy", "budget"))

			By("lifting the budget")
			repairmode.Default.ExpectRepair(ctx, sim, sick, pool.Edit(ctx, open), 0)
		},
	}
}

var doNotDisruptNode = framework.Spec{
	ID:    "repair-09",
	Name:  "repairs a node that is annotated do-not-disrupt, and whose do-not-repair is false",
	Needs: steps.NeedsUnhealthy, MaxNodes: 2, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sick := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]
		sim.Annotate(ctx, sick.Node(), karpv1.DoNotDisruptAnnotationKey, "true")
		sim.Annotate(ctx, sick.Node(), karpv1.DoNotRepairAnnotationKey, "false")

		problem := steps.MakeUnhealthy(ctx, sim, sick)
		repairmode.Default.ExpectRepair(ctx, sim, sick, problem.Reported, problem.Toleration)
	},
}

var doNotRepairNode = framework.Spec{
	ID:    "repair-10",
	Name:  "spares a node for as long as it is annotated do-not-repair, and says why",
	Needs: steps.NeedsUnhealthy, MaxNodes: 2, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sick := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]
		sim.Annotate(ctx, sick.Node(), karpv1.DoNotRepairAnnotationKey, "true")

		problem := steps.MakeUnhealthy(ctx, sim, sick)
		sim.Never(ctx, problem.Toleration+timing.SeveralLoops, sick.Touched)
		steps.AwaitBlocked(ctx, sim, sick, karpv1.DoNotRepairAnnotationKey)

		By("removing the annotation")
		repairmode.Default.ExpectRepair(ctx, sim, sick, sim.Annotate(ctx, sick.Node(), karpv1.DoNotRepairAnnotationKey, ""), 0)
	},
}

// boundedDrain gives the pool a bound of its own if poolBound is set.
func boundedDrain(variant, phrase string, poolBound func(policy time.Duration) time.Duration) framework.Spec {
	return framework.Spec{
		ID: "repair-11", Variant: variant,
		Name:  "forces out a do-not-disrupt pod in time for " + phrase,
		Needs: needsOwnConditionAnd(provider.BoundsRepairDrain), MaxNodes: 2, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			policy, _ := sim.Provider.OwnRepair(false)
			bound := lo.FromPtr(policy.DrainBound)
			var options []nodepool.Option
			if poolBound != nil {
				options = append(options, nodepool.TerminationGracePeriod(poolBound(bound)))
				bound = min(bound, poolBound(bound))
			}
			const podGrace = 20 * time.Second
			web := sim.Deploy(ctx, sim.NodePool(ctx, options...), workload.DoNotDisrupt(), workload.Grace(podGrace))
			sick := web.AwaitReady(ctx)[0]

			problem := steps.MakeUnhealthy(ctx, sim, sick)
			repairmode.Default.ExpectRepair(ctx, sim, sick, problem.Reported, problem.Toleration)

			// The deadline is written just before the deletion, and both are rounded down to seconds.
			Expect(sick.Deadline().At).To(BeTemporally("~", sick.Deleted().Earliest.Add(bound), history.Skew))
			Expect(sick.Pods().Deleted("the pod was deleted")).To(BeDue(sick.Deadline(), -podGrace, timing.EvictionRetry+sim.Timeouts.React))
			Expect(sick.Pods().Ever()).NotTo(ContainElement(Satisfy(history.Evicted)))
			Expect(web.AwaitReady(ctx)).NotTo(ContainElement(sick))
		},
	}
}
