package repair

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// thresholdSpecs are about where the breaker trips, which is above a fifth of the nodes, rounded up, and what it counts.
func thresholdSpecs() []framework.Spec {
	return slices.Concat(
		atThreshold(1, 1), atThreshold(1, 5), atThreshold(2, 6), atThreshold(2, 10),
		aboveThreshold(2, 2), aboveThreshold(2, 5), aboveThreshold(3, 6), aboveThreshold(3, 10),
		repairmode.Both(otherPool),
		repairmode.Both(toleratedCounts),
		repairmode.Both(unmatchedCounts),
	)
}

func atThreshold(unhealthy, size int) []framework.Spec {
	return repairmode.Both(func(mode repairmode.Mode) framework.Spec {
		return framework.Spec{
			ID: "repair-19", Variant: fmt.Sprintf("%d-of-%d", unhealthy, size),
			Name:  fmt.Sprintf("repairs a pool of %d in which the unhealthy nodes number %d", size, unhealthy),
			Since: firstToRepairAll(mode, unhealthy), Needs: steps.NeedsUnhealthy, MaxNodes: size + unhealthy, Takes: 2 * time.Minute,
			Body: func(ctx SpecContext, sim *framework.Sandbox) {
				_, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx), size)
				sick := nodes[:unhealthy]

				problem := steps.MakeUnhealthy(ctx, sim, sick...)
				first := lo.EarliestBy(sick, func(node history.Machine) time.Time { return node.Reported(problem.Condition, problem.Status).At })
				sim.AwaitDue(ctx, anyTouched(sick), first.Reported(problem.Condition, problem.Status), problem.Toleration, mode.Lag())
				expectAllRepaired(ctx, sim, mode, sick)
			},
		}
	})
}

func aboveThreshold(unhealthy, size int) []framework.Spec {
	return repairmode.Both(func(mode repairmode.Mode) framework.Spec {
		return framework.Spec{
			ID: "repair-19", Variant: fmt.Sprintf("%d-of-%d", unhealthy, size),
			Name:  fmt.Sprintf("holds back in a pool of %d until the unhealthy nodes number fewer than %d", size, unhealthy),
			Since: firstToRepairAll(mode, unhealthy-1), Needs: steps.NeedsUnhealthy, MaxNodes: size + unhealthy - 1, Takes: 3 * time.Minute,
			Body: func(ctx SpecContext, sim *framework.Sandbox) {
				_, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx), size)
				recovering, sick := steps.MakeUnhealthy(ctx, sim, nodes[0]), nodes[1:unhealthy]
				expectBlocked(ctx, sim, mode, steps.MakeUnhealthy(ctx, sim, sick...), sick...)

				By("letting one node recover")
				expectReleased(ctx, sim, mode, recovering.Lift(ctx), sick...)
			},
		}
	})
}

func anyTouched(nodes []history.Machine) func() history.Moment {
	return func() history.Moment {
		moments := lo.Map(nodes, func(node history.Machine, _ int) history.Moment { return node.Touched() })
		happened := lo.Filter(moments, func(moment history.Moment, _ int) bool { return moment.Happened() })
		if len(happened) == 0 {
			return moments[0]
		}
		return lo.EarliestBy(happened, func(moment history.Moment) time.Time { return moment.At })
	}
}

// expectAllRepaired allows for a pause: a replacement is not Ready while it boots, and may trip the breaker for the rest.
func expectAllRepaired(ctx context.Context, sim *framework.Sandbox, mode repairmode.Mode, sick []history.Machine) {
	GinkgoHelper()
	sim.AwaitGone(ctx, timing.LegacyRepairRetry+sim.Timeouts.Provision+sim.Timeouts.Terminate, sick...)
	mode.ExpectRepairedOnly(sim, sick...)
}

// firstToRepairAll is the first release that meets expectAllRepaired for so many nodes. One node is never kept waiting.
func firstToRepairAll(mode repairmode.Mode, sick int) string {
	if sick > 1 {
		return mode.FirstToRetry()
	}
	return ""
}

// expectBlocked expects the breaker to hold back each node once its toleration has passed.
func expectBlocked(ctx context.Context, sim *framework.Sandbox, mode repairmode.Mode, problem steps.Problem, sick ...history.Machine) {
	GinkgoHelper()
	for _, node := range sick {
		sim.AwaitDue(ctx, blocked(node), node.Reported(problem.Condition, problem.Status), problem.Toleration, mode.Lag())
	}
	sim.Never(ctx, 2*timing.DisruptionLoop, anyTouched(sick))
}

// expectReleased expects the repair of blocked nodes once the breaker has closed. Legacy repair looks again
// when any condition of a Node changes, so there they get one that no policy lists.
func expectReleased(ctx context.Context, sim *framework.Sandbox, mode repairmode.Mode, closed history.Moment, sick ...history.Machine) {
	GinkgoHelper()
	if mode == repairmode.Legacy {
		closed = sim.Await(ctx, sim.Inject(ctx, fault.Causing("SawhorseHarmless", corev1.ConditionTrue), sick...).Onset, sim.Timeouts.React)
	}
	sim.AwaitDue(ctx, anyTouched(sick), closed, 0, mode.Lag())
	expectAllRepaired(ctx, sim, mode, sick)
}

func otherPool(mode repairmode.Mode) framework.Spec {
	return framework.Spec{
		ID: "repair-19", Variant: "other-pool",
		Name:  "repairs a node of one pool while the breaker holds back another pool",
		Needs: steps.NeedsUnhealthy, MaxNodes: 4, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			other := sim.Deploy(ctx, sim.NodePool(ctx))
			_, held := steps.Fill(ctx, sim, sim.NodePool(ctx), 2)
			sick := other.AwaitReady(ctx)[0]
			expectBlocked(ctx, sim, mode, steps.MakeUnhealthy(ctx, sim, held...), held...)

			problem := steps.MakeUnhealthy(ctx, sim, sick)
			mode.ExpectRepair(ctx, sim, sick, problem.Reported, problem.Toleration)
		},
	}
}

func toleratedCounts(mode repairmode.Mode) framework.Spec {
	return framework.Spec{
		ID: "repair-19", Variant: "tolerated",
		Name:  "counts a node as unhealthy while its condition is still tolerated",
		Since: "v1.15.0", Settings: testPolicies, Needs: needsTestPolicies, MaxNodes: 3, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			_, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx), 2)
			recovering := inject(ctx, sim, nodes[0], patient)
			expectBlocked(ctx, sim, mode, inject(ctx, sim, nodes[1], unbounded), nodes[1])

			By("letting the first node recover")
			expectReleased(ctx, sim, mode, recovering.Lift(ctx), nodes[1])
		},
	}
}

func unmatchedCounts(mode repairmode.Mode) framework.Spec {
	verb := "counts"
	if mode == repairmode.Legacy {
		verb = "does not count"
	}
	return framework.Spec{
		ID: "repair-19", Variant: "unmatched-reason",
		Name:  verb + " a node as unhealthy for a reason that no regex matches",
		Since: "v1.15.0", Settings: testPolicies, Needs: needsTestPolicies, MaxNodes: 3, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			_, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx), 2)
			recovering := inject(ctx, sim, nodes[0], fatal, because(otherReason))
			problem := inject(ctx, sim, nodes[1], fatal, because(fatalReason))
			if mode == repairmode.Legacy {
				mode.ExpectRepair(ctx, sim, nodes[1], problem.Reported, problem.Toleration)
				return
			}
			expectBlocked(ctx, sim, mode, problem, nodes[1])

			By("letting the first node recover")
			expectReleased(ctx, sim, mode, recovering.Lift(ctx), nodes[1])
		},
	}
}
