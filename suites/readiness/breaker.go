package readiness

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// breakerSpecs are about several nodes that are uninitialized at once.
func breakerSpecs() []framework.Spec {
	return slices.Concat(
		repairmode.Both(twoOfFive),
		repairmode.Both(duringScaleUp),
		[]framework.Spec{repairmode.Default.Only(allStuck), repairmode.Legacy.Only(allStuckLegacy)},
	)
}

func blocked(node history.Machine) func() history.Moment {
	return func() history.Moment {
		return node.Events().Saying("NodeRepairBlocked").First("the breaker blocked the repair of " + node.Name)
	}
}

// grow scales a workload of one pod per node, and returns the nodes that this adds once they are Ready.
func grow(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, web *framework.Workload, from, to int) []history.Machine {
	GinkgoHelper()
	web.Scale(ctx, to)
	return lo.Map(lo.RangeFrom(from+1, to-from), func(nth, _ int) history.Machine {
		node := registered(ctx, sim, pool, nth)
		Eventually(ctx, node.Node).Within(sim.Timeouts.Provision).Should(HaveCondition(corev1.NodeReady, metav1.ConditionTrue))
		return node
	})
}

func twoOfFive(mode repairmode.Mode) framework.Spec {
	takes, retry := 5*time.Minute, mode.Lag()
	if mode == repairmode.Legacy {
		takes, retry = 9*time.Minute, timing.LegacyRepairRetry
	}
	return framework.Spec{
		ID:    "readiness-06",
		Name:  "replaces neither of two stuck nodes in five, until one of them initializes",
		Needs: needsTTLAnd(provider.Injects(fault.NotReady), provider.Repairs(corev1.NodeReady, corev1.ConditionFalse)),
		Since: mode.FirstToRetry(), MaxNodes: 6, Takes: takes,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := coldPool(ctx, sim)
			web := sim.Deploy(ctx, pool, workload.Replicas(0), workload.OnePerNode())
			for _, node := range grow(ctx, sim, pool, web, 0, 3) {
				steps.Warm(ctx, sim, node)
			}
			late := grow(ctx, sim, pool, web, 3, 5)

			// No two TTLs run out in the same instant, and the node that is marked first could be repaired in between.
			By("keeping both nodes unready, which trips the breaker, until both are marked")
			unready := sim.Sicken(ctx, corev1.NodeReady, corev1.ConditionFalse, late...)
			for _, node := range late {
				awaitMark(ctx, sim, node, ttl)
			}
			unready.Lift(ctx)
			Consistently(ctx, sim.History).Within(timing.SeveralLoops).Should(HaveDisruptedNothing())
			for _, node := range late {
				Expect(blocked(node)()).To(Happen())
			}

			By("letting one of them initialize")
			recovered, stuck := late[0], late[1]
			initialized := steps.Warm(ctx, sim, recovered)
			Eventually(ctx, recovered.Node).ShouldNot(HaveCondition(sim.Provider.Details.ReadinessTTLCondition, metav1.ConditionTrue))
			sim.AwaitDue(ctx, stuck.Touched, initialized, 0, retry)

			replacement := registered(ctx, sim, pool, 6)
			steps.Warm(ctx, sim, replacement)
			expectReplaced(ctx, sim, mode, stuck, replacement)
			Expect(web.AwaitReady(ctx)).To(ContainElements(recovered, replacement))
		},
	}
}

func duringScaleUp(mode repairmode.Mode) framework.Spec {
	return framework.Spec{
		ID:    "readiness-07",
		Name:  "replaces a stuck node while four others are still within their TTL",
		Needs: needsTTLAnd(), MaxNodes: 6, Takes: 5 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			// The others get the time to come up before the TTL of the first runs out, and as much to initialize after.
			headStart := sim.Timeouts.Provision
			pool := coldPool(ctx, sim, withTTL(sim, 2*headStart))
			web := sim.Deploy(ctx, pool, workload.OnePerNode())
			stuck := registered(ctx, sim, pool, 1)
			sim.Never(ctx, headStart, stuck.Touched)
			booting := grow(ctx, sim, pool, web, 1, 5)

			awaitRepair(ctx, sim, mode, stuck, 2*headStart)
			replacement := registered(ctx, sim, pool, 6)
			for _, node := range append(booting, replacement) {
				steps.Warm(ctx, sim, node)
				Expect(marked(sim, node)()).NotTo(Happen())
			}
			expectReplaced(ctx, sim, mode, stuck, replacement)
			Expect(blocked(stuck)()).NotTo(Happen())
			Expect(web.AwaitReady(ctx)).To(HaveLen(5))
		},
	}
}

var allStuck = framework.Spec{
	ID:    "readiness-10",
	Name:  "stops at two nodes when the replacement of a stuck node is stuck too",
	Needs: needsTTLAnd(), MaxNodes: 2, Takes: 15 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := coldPool(ctx, sim)
		web := sim.Deploy(ctx, pool)
		first := registered(ctx, sim, pool, 1)
		awaitRepair(ctx, sim, repairmode.Default, first, ttl)

		second := registered(ctx, sim, pool, 2)
		sim.AwaitDue(ctx, blocked(second), awaitMark(ctx, sim, second, ttl), 0, timing.DisruptionLoop)

		By("waiting for the repair of the first node to be called off")
		calledOff := sim.AwaitDue(ctx, first.Untainted, first.Tainted(), timing.ReplacementTimeout, timing.ReplacementPoll)
		sim.AwaitDue(ctx, blocked(first), calledOff, 0, timing.DisruptionLoop)
		sim.Never(ctx, timing.SeveralLoops, first.Deleted, second.Touched)

		By("letting the second node initialize")
		sim.AwaitDue(ctx, first.Deleted, steps.Warm(ctx, sim, second), 0, timing.DisruptionLoop)
		expectReplaced(ctx, sim, repairmode.Default, first, second)
		Expect(web.AwaitReady(ctx)).To(ConsistOf(second))
		Expect(pool.EverLaunched()).To(HaveLen(2))
	},
}

var allStuckLegacy = framework.Spec{
	ID: "readiness-10", Variant: "legacy",
	Name:  "tries one new node per TTL while all get stuck, in legacy mode",
	Needs: needsTTLAnd(), MaxNodes: 1, Takes: 8 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const rounds = 3
		pool := coldPool(ctx, sim)
		web := sim.Deploy(ctx, pool)
		for round := range rounds {
			awaitRepair(ctx, sim, repairmode.Legacy, registered(ctx, sim, pool, round+1), ttl)
		}

		By("letting the next node initialize")
		sound := registered(ctx, sim, pool, rounds+1)
		steps.Warm(ctx, sim, sound)
		Expect(web.AwaitReady(ctx)).To(ConsistOf(sound))
		repairmode.Legacy.ExpectRepairedOnly(sim, pool.EverLaunched()[:rounds]...)
	},
}
