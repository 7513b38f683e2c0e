package repair

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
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

// longGrace is a terminationGracePeriod that no spec waits out.
const longGrace = time.Hour

// legacySpecs are about all that legacy repair overrides.
func legacySpecs() []framework.Spec {
	specs := []framework.Spec{
		legacyBudget,
		legacyNodeAnnotation("do-not-disrupt-node", karpv1.DoNotDisruptAnnotationKey),
		legacyNodeAnnotation("do-not-repair-node", karpv1.DoNotRepairAnnotationKey),
		legacyDeadline,
	}
	for _, blocker := range blockers {
		specs = append(specs, legacyProtectedPod(blocker))
	}
	return append(inMode(repairmode.Legacy, specs...), repairmode.Both(alreadyDeleting)...)
}

var legacyBudget = framework.Spec{
	ID:    "repair-12",
	Name:  "repairs under a budget of 0 in legacy mode, without waiting for a replacement",
	Needs: needsOwnConditionAnd(provider.Metrics), MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Budget("0"))
		web := sim.Deploy(ctx, pool)
		sick := web.AwaitReady(ctx)[0]

		problem := steps.MakeUnhealthy(ctx, sim, sick)
		repairmode.Legacy.ExpectRepair(ctx, sim, sick, problem.Reported, problem.Toleration)
		Expect(web.AwaitReady(ctx)[0].Created()).To(ComeAfter(sick.Deleted()))
		Expect(sim.Metric(ctx, "nodeclaims_disrupted_total", map[string]string{"nodepool": pool.Name, "reason": "unhealthy"})).To(ConsistOf(1.0))
	},
}

func legacyNodeAnnotation(variant, key string) framework.Spec {
	return framework.Spec{
		ID: "repair-13", Variant: variant,
		Name:  "repairs a node that is annotated " + key + " in legacy mode",
		Needs: steps.NeedsUnhealthy, MaxNodes: 1, Takes: 2 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			web := sim.Deploy(ctx, sim.NodePool(ctx))
			sick := web.AwaitReady(ctx)[0]
			sim.Annotate(ctx, sick.Node(), key, "true")
			expectForcefulRepair(ctx, sim, web, sick)
		},
	}
}

func legacyProtectedPod(blocker steps.Blocker) framework.Spec {
	return framework.Spec{
		ID: "repair-13", Variant: blocker.Variant,
		Name:  "deletes " + blocker.Phrase + " at once in legacy mode",
		Needs: steps.NeedsUnhealthy, MaxNodes: 1, Takes: 2 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			web := sim.Deploy(ctx, sim.NodePool(ctx))
			sick := web.AwaitReady(ctx)[0]
			blocker.Block(ctx, sim, web)
			expectForcefulRepair(ctx, sim, web, sick)
		},
	}
}

var legacyDeadline = framework.Spec{
	ID:    "repair-14",
	Name:  "makes the moment of repair the deadline in legacy mode, whatever the grace of pool and pod",
	Needs: steps.NeedsUnhealthy, MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web := sim.Deploy(ctx, sim.NodePool(ctx, nodepool.TerminationGracePeriod(longGrace)), workload.SlowToStop(longGrace/2))
		sick := web.AwaitReady(ctx)[0]

		expectForcefulRepair(ctx, sim, web, sick)
		Expect(sick.Deadline().At).To(BeTemporally("~", sick.Deleted().Earliest, history.Skew))
		Expect(sick.Pods().Gone("the pod was gone")).To(BeDue(sick.Deleted(), 0, sim.Timeouts.React))
	},
}

// expectForcefulRepair sickens a node, and expects legacy repair to delete its pod at once and not to evict it.
func expectForcefulRepair(ctx context.Context, sim *framework.Sandbox, web *framework.Workload, sick history.Machine) {
	GinkgoHelper()
	problem := steps.MakeUnhealthy(ctx, sim, sick)
	repairmode.Legacy.ExpectRepair(ctx, sim, sick, problem.Reported, problem.Toleration)
	Expect(steps.PodDeleted(sick)()).To(BeDue(sick.Deleted(), 0, sim.Timeouts.React))
	deleted := sick.Pods().Since(steps.PodDeleted(sick)())[0].Object
	Expect(deleted).NotTo(Satisfy(history.Evicted))
	if !sim.KarpenterBefore("v1.15.0") { // earlier releases go on to evict the pod that they have deleted
		Expect(sick.Pods().Ever()).NotTo(ContainElement(Satisfy(history.Evicted)))
	}
	// With no grace at all, the pod's object would go while its containers still run.
	Expect(deleted.DeletionGracePeriodSeconds).To(HaveValue(BeEquivalentTo(1)), "the pod's grace")
	Expect(web.AwaitReady(ctx)).NotTo(ContainElement(sick))
}

func alreadyDeleting(mode repairmode.Mode) framework.Spec {
	verb := "keeps"
	if mode == repairmode.Legacy {
		verb = "brings forward"
	}
	return framework.Spec{
		ID: "repair-14", Variant: "draining",
		Name:  verb + " the deadline of a node that turns unhealthy while it drains",
		Needs: steps.NeedsUnhealthy, MaxNodes: 1, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pod := sim.Pod(ctx, sim.NodePool(ctx, nodepool.TerminationGracePeriod(longGrace)), workload.DoNotDisrupt())
			node := pod.AwaitReady(ctx)[0]
			sim.Delete(ctx, node.Claim())
			deadline := sim.Await(ctx, node.Deadline, sim.Timeouts.React)

			problem := steps.MakeUnhealthy(ctx, sim, node)
			if mode == repairmode.Legacy {
				sim.AwaitDue(ctx, steps.PodDeleted(node), problem.Reported, problem.Toleration, timing.EvictionRetry)
				Expect(node.Deadline()).To(BeDue(problem.Reported, problem.Toleration, sim.Timeouts.React))
			} else {
				sim.Never(ctx, problem.Toleration+timing.SeveralLoops, steps.PodDeleted(node), node.Disrupted)
				Expect(node.Deadline()).To(Equal(deadline))

				By("releasing the pod")
				sim.AwaitDue(ctx, steps.PodDeleted(node), sim.Annotate(ctx, pod.Object, karpv1.DoNotDisruptAnnotationKey, ""), 0, timing.EvictionRetry)
			}
			sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		},
	}
}
