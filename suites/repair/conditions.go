package repair

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func conditionSpecs() []framework.Spec {
	return slices.Concat(
		lasting("repair-01", "ready-false", corev1.NodeReady, corev1.ConditionFalse, framework.Smoke),
		lasting("repair-01", "ready-unknown", corev1.NodeReady, corev1.ConditionUnknown),
		lasting("repair-02", "disk-pressure", corev1.NodeDiskPressure, corev1.ConditionTrue, framework.Smoke),
		lasting("repair-02", "memory-pressure", corev1.NodeMemoryPressure, corev1.ConditionTrue, framework.Smoke),
		repairmode.Both(oneOfFive),
		repairmode.Both(tolerated),
		repairmode.Both(cleared),
		[]framework.Spec{repairmode.Default.Only(replacementFirst)},
	)
}

func lasting(id, variant string, condition corev1.NodeConditionType, status corev1.ConditionStatus, labels ...string) []framework.Spec {
	return repairmode.Both(func(mode repairmode.Mode) framework.Spec {
		return framework.Spec{
			ID: id, Variant: variant, Labels: labels,
			Name:     fmt.Sprintf("replaces a node that has %s=%s for longer than the toleration", condition, status),
			Needs:    []provider.Capability{provider.Repairs(condition, status), provider.Injects(fault.Causing(condition, status).Type)},
			MaxNodes: 2, Takes: 3 * time.Minute,
			Body: func(ctx SpecContext, sim *framework.Sandbox) {
				// The pod stays put, so that it is repair that moves it and not Kubernetes' own eviction.
				web := sim.Deploy(ctx, sim.NodePool(ctx), workload.StayOnUnreadyNodes())
				sick := web.AwaitReady(ctx)[0]

				By(fmt.Sprintf("making the node report %s=%s", condition, status))
				sim.Sicken(ctx, condition, status, sick)

				By("waiting out the toleration")
				mode.ExpectRepair(ctx, sim, sick, sick.Reported(condition, status), sim.Provider.RepairPolicy(condition, status).Toleration)
				Expect(web.AwaitReady(ctx)).NotTo(ContainElement(sick))
				if condition != corev1.NodeReady {
					Expect(sick.NodeChanges().Since(sick.Reported(condition, status)).Until(sick.Touched())).
						To(HaveEach(HaveField("Object", HaveCondition(corev1.NodeReady, metav1.ConditionTrue))))
				}
			},
		}
	})
}

func oneOfFive(mode repairmode.Mode) framework.Spec {
	return framework.Spec{
		ID:    "repair-03",
		Name:  "replaces only the one node of five that has the provider's own condition",
		Needs: steps.NeedsUnhealthy, MaxNodes: 6, Takes: 2 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			web, nodes := steps.Fill(ctx, sim, pool, 5)

			problem := steps.MakeUnhealthy(ctx, sim, nodes[2])
			mode.ExpectRepair(ctx, sim, nodes[2], problem.Reported, problem.Toleration)

			Expect(web.AwaitReady(ctx)).To(ConsistOf(pool.Machines()))
			Expect(pool.EverLaunched()).To(HaveLen(6))
		},
	}
}

func tolerated(mode repairmode.Mode) framework.Spec {
	return framework.Spec{
		ID: "repair-04", Variant: "young",
		Name:  "counts the toleration from the condition's start, also on a node that is older than it",
		Needs: steps.NeedsUnhealthy, MaxNodes: 2, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			node := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]

			By("letting the healthy node grow older than the toleration")
			policy, _ := sim.Provider.OwnRepair(false)
			sim.Never(ctx, policy.Toleration+timing.DisruptionLoop, node.Touched)

			problem := steps.MakeUnhealthy(ctx, sim, node)
			mode.ExpectRepair(ctx, sim, node, problem.Reported, problem.Toleration)
		},
	}
}

func cleared(mode repairmode.Mode) framework.Spec {
	return framework.Spec{
		ID: "repair-04", Variant: "cleared",
		Name:  "spares a node whose condition clears in time, and starts the count anew when it returns",
		Needs: steps.NeedsUnhealthy, MaxNodes: 2, Takes: 4 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			node := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]
			first := steps.MakeUnhealthy(ctx, sim, node)
			sim.Never(ctx, first.Toleration/2, node.Touched)

			By("clearing the condition half-way through its toleration")
			first.Lift(ctx)
			sim.Never(ctx, first.Toleration+timing.SeveralLoops, node.Touched)

			second := steps.MakeUnhealthy(ctx, sim, node)
			mode.ExpectRepair(ctx, sim, node, second.Reported, second.Toleration)
		},
	}
}

var replacementFirst = framework.Spec{
	ID:    "repair-05",
	Name:  "deletes the unhealthy node only once its replacement is initialized",
	Needs: steps.NeedsUnhealthy, MaxNodes: 2, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.StartupTaint(steps.Warming))
		web := sim.Deploy(ctx, pool)
		sick := pool.Nth(ctx, 1, sim.Timeouts.Provision)
		steps.Warm(ctx, sim, sick)
		web.AwaitReady(ctx)

		problem := steps.MakeUnhealthy(ctx, sim, sick)
		sim.AwaitDue(ctx, sick.Tainted, problem.Reported, problem.Toleration, timing.DisruptionLoop)

		By("keeping the replacement from initializing for a while")
		replacement := pool.Nth(ctx, 2, sim.Timeouts.React)
		sim.Await(ctx, replacement.Registered, sim.Timeouts.Provision)
		sim.Never(ctx, time.Minute, sick.Deleted, sick.Untainted)
		Expect(web.Machines()).To(ConsistOf(sick))

		By("letting it initialize")
		initialized := steps.Warm(ctx, sim, replacement)
		Expect(sim.AwaitDue(ctx, sick.Deleted, initialized, 0, timing.ReplacementPoll)).To(ComeAfter(initialized))
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, sick)
		Expect(web.AwaitReady(ctx)).To(ConsistOf(replacement))
		repairmode.Default.ExpectRepairedOnly(sim, sick)
	},
}
