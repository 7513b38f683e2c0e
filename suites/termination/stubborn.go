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
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// stubbornSpecs are about pods that do not leave.
func stubbornSpecs() []framework.Spec {
	return []framework.Spec{stuckTerminating, toleratesTaint, notAwaited, blockingPDB, evictionRetries}
}

var stuckTerminating = framework.Spec{
	ID: "termination-13", Variant: "stuck",
	Name:  "stops waiting for a pod that is still terminating a minute after it should have gone",
	Since: "v1.6.0", MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pod := sim.Pod(ctx, sim.NodePool(ctx), workload.Unremovable(), workload.SlowToStop(20*time.Second))
		node := pod.AwaitReady(ctx)[0]

		By("deleting the Node")
		sim.Delete(ctx, node.Node())
		done := sim.Await(ctx, drained(node), 2*time.Minute)
		overdue := history.Exactly("the pod should have gone", pod.Changes().Until(done).Last().DeletionTimestamp.Time)
		Expect(done).To(BeDue(overdue, time.Minute, timing.DrainPoll+sim.Timeouts.React))
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(stopped(pod)()).NotTo(Happen())
	},
}

var toleratesTaint = framework.Spec{
	ID: "termination-13", Variant: "tolerating",
	Name:  "neither evicts nor waits for a pod that tolerates the disruption taint",
	Since: "v1.10.0", MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pod := sim.Pod(ctx, sim.NodePool(ctx), workload.Tolerate(karpv1.DisruptedTaintKey), workload.SlowToStop(time.Minute))
		node := pod.AwaitReady(ctx)[0]

		By("deleting the Node")
		sim.AwaitDue(ctx, drained(node), sim.Delete(ctx, node.Node()), timing.MinimumDrain, timing.DrainPoll)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(pod.Changes().Until(nodeGone(node)()).Deleted("the pod was deleted")).NotTo(Happen())
	},
}

var notAwaited = framework.Spec{
	ID: "termination-13", Variant: "finished-or-static",
	Name:  "neither evicts nor waits for a pod that has finished, or one that the Node owns",
	Since: "v1.10.0", MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const run = 30 * time.Second
		pool := sim.NodePool(ctx)
		job := sim.Pod(ctx, pool, workload.FinishAfter(run))
		node := job.AwaitReady(ctx)[0]
		static := sim.Pod(ctx, pool, workload.SlowToStop(time.Minute), func(t *workload.Template) {
			t.Pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.NodeName(), UID: node.Node().UID}}
		})
		Expect(static.AwaitReady(ctx)).To(ConsistOf(node))
		steps.AwaitFinished(ctx, sim, job, run)

		By("deleting the Node")
		done := sim.AwaitDue(ctx, drained(node), sim.Delete(ctx, node.Node()), timing.MinimumDrain, timing.DrainPoll)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(node.Pods().Until(done).Ever()).To(And(HaveLen(2), Not(ContainElement(Satisfy(history.Evicted)))))
	},
}

var blockingPDB = framework.Spec{
	ID:    "termination-14",
	Name:  "leaves the instance running, and says why, for as long as a PDB blocks the drain",
	Since: "v1.6.0", MaxNodes: 1, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web := sim.Deploy(ctx, sim.NodePool(ctx))
		node := web.AwaitReady(ctx)[0]
		release := steps.PDB.Block(ctx, sim, web)

		By("deleting the Node")
		sim.Delete(ctx, node.Node())
		failed := func() history.Events { return node.Events().Saying("FailedDraining") }
		first := sim.Await(ctx, func() history.Moment { return failed().First("the drain first failed") }, sim.Timeouts.React)
		sim.Never(ctx, timing.EventRepeat+sim.Timeouts.React, deleted(web), drained(node), terminating(node))
		Expect(node.Claim()).To(HaveCondition(karpv1.ConditionTypeDrained, metav1.ConditionUnknown))
		Expect(node.Calls(fault.Delete)).To(BeEmpty())
		Eventually(ctx, failed).Should(HaveLen(2))
		Expect(failed()[1].Moment("it said so again")).To(BeDue(first, timing.EventRepeat, timing.DrainPoll+sim.Timeouts.React))

		By("deleting the PDB")
		sim.AwaitDue(ctx, deleted(web), release(), 0, timing.EvictionRetry)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(web.AwaitReady(ctx)).NotTo(ContainElement(node))
	},
}

var evictionRetries = framework.Spec{
	ID: "termination-14", Variant: "retries",
	Name:  "tries every ten seconds to evict a pod that a PDB holds for now, and has a node ready for it",
	Needs: []provider.Capability{provider.Metrics}, Since: "v1.9.0", MaxNodes: 1, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		web := sim.Deploy(ctx, pool)
		node := web.AwaitReady(ctx)[0]
		budget := web.Protect(ctx, 1)

		By("deleting the Node")
		asked := sim.Delete(ctx, node.Node())
		sim.AwaitDue(ctx, steps.Created(pool, 2), asked, 0, timing.PodRecheck+timing.BatchIdle)
		sim.Never(ctx, 2*timing.EvictionRetry, deleted(web)) // the pauses grow until then
		steps.ExpectPace(ctx, sim, timing.EvictionRetry, "pods_eviction_requests_total", map[string]string{"code": "429"})

		By("deleting the PDB")
		sim.AwaitDue(ctx, deleted(web), sim.Delete(ctx, budget), 0, timing.EvictionRetry)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(web.AwaitReady(ctx)).To(ConsistOf(pool.Nth(ctx, 2, 0)))
	},
}
