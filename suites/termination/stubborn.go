package termination

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/internal/karpenter"
	"github.com/karpenter-sawhorse/sawhorse/suites/internal/step"
)

// stubbornSpecs are about pods that do not leave.
func stubbornSpecs() []framework.Spec {
	return []framework.Spec{stuckTerminating, toleratesTaint, blockingPDB}
}

var stuckTerminating = framework.Spec{
	ID: "termination-13", Variant: "stuck",
	Name:     "stops waiting for a pod that is still terminating a minute after it should have gone",
	MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pod := sim.Pod(ctx, sim.NodePool(ctx), workload.Unremovable(), workload.SlowToStop(20*time.Second))
		node := pod.AwaitReady(ctx)[0]

		By("deleting the Node")
		sim.Delete(ctx, node.Node())
		done := sim.Await(ctx, drained(node), 2*time.Minute)
		overdue := history.Exactly("the pod should have gone", pod.Changes().Until(done).Last().DeletionTimestamp.Time)
		Expect(done).To(BeDue(overdue, time.Minute, karpenter.DrainPoll+sim.Timeouts.React))
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(stopped(pod)()).NotTo(Happen())
	},
}

var toleratesTaint = framework.Spec{
	ID: "termination-13", Variant: "tolerating",
	Name:     "neither evicts nor waits for a pod that tolerates the disruption taint",
	MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pod := sim.Pod(ctx, sim.NodePool(ctx), workload.Tolerate(karpv1.DisruptedTaintKey), workload.SlowToStop(time.Minute))
		node := pod.AwaitReady(ctx)[0]

		By("deleting the Node")
		sim.AwaitDue(ctx, drained(node), sim.Delete(ctx, node.Node()), karpenter.MinimumDrain, karpenter.DrainPoll)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(pod.Changes().Until(nodeGone(node)()).Deleted("the pod was deleted")).NotTo(Happen())
	},
}

var blockingPDB = framework.Spec{
	ID:       "termination-14",
	Name:     "leaves the instance running, and says why, for as long as a PDB blocks the drain",
	MaxNodes: 1, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web := sim.Deploy(ctx, sim.NodePool(ctx))
		node := web.AwaitReady(ctx)[0]
		release := step.PDB.Block(ctx, sim, web)

		By("deleting the Node")
		sim.Delete(ctx, node.Node())
		failed := func() history.Events { return node.Events().Saying("FailedDraining") }
		first := sim.Await(ctx, func() history.Moment { return failed().First("the drain first failed") }, sim.Timeouts.React)
		sim.Never(ctx, karpenter.EventRepeat+sim.Timeouts.React, deleted(web), drained(node), terminating(node))
		Expect(node.Claim()).To(HaveCondition(karpv1.ConditionTypeDrained, metav1.ConditionUnknown))
		Expect(node.Calls(fault.Delete)).To(BeEmpty())
		Eventually(ctx, failed).Should(HaveLen(2))
		Expect(failed()[1].Moment("it said so again")).To(BeDue(first, karpenter.EventRepeat, karpenter.DrainPoll+sim.Timeouts.React))

		By("deleting the PDB")
		sim.AwaitDue(ctx, deleted(web), release(), 0, karpenter.EvictionRetry)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(web.AwaitReady(ctx)).NotTo(ContainElement(node))
	},
}
