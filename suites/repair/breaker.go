package repair

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func breakerSpecs() []framework.Spec {
	return slices.Concat(repairmode.Both(breakerTrips), repairmode.Both(breakerReleases))
}

func breakerTrips(mode repairmode.Mode) framework.Spec {
	return framework.Spec{
		ID:    "repair-06",
		Name:  "repairs nothing, and says so, while two of five nodes are unhealthy",
		Needs: steps.NeedsUnhealthy, MaxNodes: 5, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			_, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx), 5)

			problem := steps.MakeUnhealthy(ctx, sim, nodes[0], nodes[1])
			for _, sick := range nodes[:2] {
				sim.AwaitDue(ctx, blocked(sick), sick.Reported(problem.Condition, problem.Status), problem.Toleration, mode.Lag())
				Expect(sick.Events().Saying("NodeRepairBlocked")).To(HaveEach(HaveField("Object.Type", corev1.EventTypeWarning)))
				Expect(sick.Events()).To(HaveEvent("NodeRepairBlocked", "20%"))
			}
			Consistently(ctx, sim.History).Within(timing.SeveralLoops).Should(HaveDisruptedNothing())
		},
	}
}

func breakerReleases(mode repairmode.Mode) framework.Spec {
	takes := 3 * time.Minute
	if mode == repairmode.Legacy {
		takes = 7 * time.Minute
	}
	return framework.Spec{
		ID:    "repair-07",
		Name:  "repairs one of two unhealthy nodes in five once the other recovers",
		Since: mode.FirstToRetry(), Needs: steps.NeedsUnhealthy, MaxNodes: 6, Takes: takes,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			web, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx), 5)
			recovering, sick := steps.MakeUnhealthy(ctx, sim, nodes[0]), nodes[1]
			problem := steps.MakeUnhealthy(ctx, sim, sick)
			refused := sim.AwaitDue(ctx, blocked(sick), problem.Reported, problem.Toleration, mode.Lag())

			By("letting one node recover")
			recovered := recovering.Lift(ctx)
			if mode == repairmode.Legacy {
				mode.ExpectRepair(ctx, sim, sick, refused, timing.LegacyRepairRetry)
			} else {
				mode.ExpectRepair(ctx, sim, sick, recovered, 0)
			}
			Expect(web.AwaitReady(ctx)).To(ContainElement(nodes[0]))
		},
	}
}

// blocked is when Karpenter first said that the breaker holds back a node's repair.
func blocked(sick history.Machine) func() history.Moment {
	return func() history.Moment {
		return sick.Events().Saying("NodeRepairBlocked").First("the breaker blocked the repair of " + sick.Name)
	}
}
