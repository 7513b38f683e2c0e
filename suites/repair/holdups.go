package repair

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// holdUpSpecs are about pods and capacity that hold up a repair.
func holdUpSpecs() []framework.Spec {
	specs := []framework.Spec{poolBoundOnly, noCapacity}
	for _, blocker := range blockers {
		specs = append(specs, noBound(blocker))
	}
	return slices.Concat(inMode(repairmode.Default, specs...), repairmode.Both(fitsNowhere), repairmode.Both(nominated))
}

func noBound(blocker steps.Blocker) framework.Spec {
	return framework.Spec{
		ID: "repair-20", Variant: blocker.Variant,
		Name:     "asks for a grace period, and does not begin, while a drain without a bound would wait for " + blocker.Phrase,
		Settings: testPolicies, Needs: needsTestPolicies, MaxNodes: 2, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			web := sim.Deploy(ctx, sim.NodePool(ctx))
			sick := web.AwaitReady(ctx)[0]
			release := blocker.Block(ctx, sim, web)

			inject(ctx, sim, sick, unbounded)
			sim.Never(ctx, unbounded.Toleration+timing.SeveralLoops, sick.Touched)
			Eventually(ctx, sick.Events).Within(timing.EventRepeat + timing.DisruptionLoop).Should(HaveEvent("DisruptionBlocked", "termination grace period"))

			By("unprotecting the pod")
			repairmode.Default.ExpectRepair(ctx, sim, sick, release(), 0)
			Expect(sick.Deadline()).NotTo(Happen())
			Expect(sick.Pods().Last()).To(Satisfy(history.Evicted))
		},
	}
}

var poolBoundOnly = framework.Spec{
	ID: "repair-20", Variant: "pool-bound",
	Name:     "launches a replacement for a do-not-disrupt pod, and repairs, when only the pool bounds the drain",
	Settings: testPolicies, Needs: needsTestPolicies, MaxNodes: 2, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const bound = time.Minute
		web := sim.Deploy(ctx, sim.NodePool(ctx, nodepool.TerminationGracePeriod(bound)), workload.DoNotDisrupt())
		sick := web.AwaitReady(ctx)[0]

		problem := inject(ctx, sim, sick, unbounded)
		repairmode.Default.ExpectRepair(ctx, sim, sick, problem.Reported, problem.Toleration)
		expectDrainBound(sick, bound)
		Expect(sick.Deleted()).To(ComeAfter(web.AwaitReady(ctx)[0].Initialized()))
	},
}

var noCapacity = framework.Spec{
	ID:    "repair-21",
	Name:  "keeps an unhealthy node, untainted between attempts, until there is capacity for its replacement",
	Needs: needsOwnConditionAnd(provider.Injects(fault.InsufficientCapacity)), MaxNodes: 3, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const attempts = 3
		web := sim.Deploy(ctx, sim.NodePool(ctx))
		sick := web.AwaitReady(ctx)[0]
		shortage := sim.Inject(ctx, fault.Spec{Type: fault.InsufficientCapacity})

		problem := steps.MakeUnhealthy(ctx, sim, sick)
		sim.AwaitDue(ctx, sick.Tainted, problem.Reported, problem.Toleration, timing.DisruptionLoop)
		Eventually(ctx, func() []history.Moment {
			return sick.NodeChanges().Onsets("the node was tainted", history.Tainted(karpv1.DisruptedTaintKey))
		}).Within(attempts * (timing.DisruptionLoop + sim.Timeouts.React)).Should(WithTransform(
			func(taints []history.Moment) int { return len(taints) }, BeNumerically(">=", attempts)))
		Expect(len(sick.ClaimChanges().Onsets("the node was chosen", history.Disrupting))).To(BeNumerically(">=", attempts-1))
		Expect(sick.Deleted()).NotTo(Happen())
		Expect(steps.PodDeleted(sick)()).NotTo(Happen())

		By("ending the shortage")
		shortage.Lift(ctx)
		sim.AwaitGone(ctx, timing.SeveralLoops+sim.Timeouts.Provision+sim.Timeouts.Terminate, sick)
		Expect(sick.Deleted()).To(ComeAfter(web.AwaitReady(ctx)[0].Initialized()))
		Expect(sick.DisruptionReasons()).To(ConsistOf(karpv1.DisruptionReasonUnhealthy))
	},
}

func fitsNowhere(mode repairmode.Mode) framework.Spec {
	verb := "keeps"
	if mode == repairmode.Legacy {
		verb = "repairs"
	}
	return framework.Spec{
		ID: "repair-21", Variant: "fits-nowhere",
		Name:  verb + " an unhealthy node with a pod that no other node could take",
		Needs: steps.NeedsUnhealthy, MaxNodes: 2, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			const handMade = "sawhorse.test/hand-made"
			pool := sim.NodePool(ctx)
			sick := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]
			framework.Edit(ctx, sim, sick.Node(), func(node *corev1.Node) { node.Labels[handMade] = "true" })
			picky := sim.Deploy(ctx, pool, workload.Select(handMade, "true"))
			picky.AwaitReady(ctx)

			problem := steps.MakeUnhealthy(ctx, sim, sick)
			if mode == repairmode.Legacy {
				mode.ExpectRepair(ctx, sim, sick, problem.Reported, problem.Toleration)
				return
			}
			sim.Never(ctx, problem.Toleration+timing.SeveralLoops, sick.Touched)
			Eventually(ctx, sick.Events).Within(timing.EventRepeat + timing.DisruptionLoop).Should(HaveEvent("DisruptionBlocked", handMade))

			By("removing that pod")
			mode.ExpectRepair(ctx, sim, sick, picky.Scale(ctx, 0), 0)
		},
	}
}

func nominated(mode repairmode.Mode) framework.Spec {
	verb := "keeps"
	if mode == repairmode.Legacy {
		verb = "repairs"
	}
	return framework.Spec{
		ID: "repair-21", Variant: "nominated",
		Name:  verb + " an unhealthy node that it has picked for a pending pod",
		Needs: steps.NeedsUnhealthy, MaxNodes: 2, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			sick := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]
			waiting := pendingForEver(ctx, sim, pool)
			Eventually(ctx, waiting.Events).Within(timing.BatchMax + sim.Timeouts.React).Should(HaveEvent("Nominated", sick.Name))

			problem := steps.MakeUnhealthy(ctx, sim, sick)
			if mode == repairmode.Legacy {
				mode.ExpectRepair(ctx, sim, sick, problem.Reported, problem.Toleration)
				return
			}
			sim.Never(ctx, problem.Toleration+timing.SeveralLoops, sick.Touched)

			By("removing the pending pod")
			// The nomination was last renewed at most one recheck ago.
			renewal := timing.PodRecheck + timing.BatchIdle + history.Skew
			sim.AwaitDue(ctx, sick.Touched, sim.Delete(ctx, waiting.Object), timing.Nomination-renewal, renewal+timing.DisruptionLoop)
			sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, sick)
			mode.ExpectRepairedOnly(sim, sick)
		},
	}
}

// pendingForEver makes a pod that fits anywhere, and plays a scheduler of its own that turns it down.
func pendingForEver(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) *framework.Workload {
	GinkgoHelper()
	waiting := sim.Pod(ctx, pool, func(t *workload.Template) { t.Pod.Spec.SchedulerName = "sawhorse" })
	Eventually(ctx, waiting.Pods).Should(HaveLen(1))
	created := waiting.Pods()[0]
	refused := created.DeepCopy()
	refused.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	Expect(sim.Client.Status().Patch(ctx, refused, client.MergeFrom(created))).To(Succeed())
	return waiting
}
