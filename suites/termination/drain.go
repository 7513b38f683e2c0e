package termination

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func drainSpecs() []framework.Spec {
	return []framework.Spec{deletedNode, shortestDrain, evictionOrder, statefulPod, timedDoNotDisrupt}
}

var deletedNode = framework.Spec{
	ID: "termination-01", Labels: []string{framework.Smoke},
	Name:  "taints and drains a deleted Node, and then removes it with its NodeClaim and instance",
	Since: "v1.10.0", MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pod := sim.Pod(ctx, sim.NodePool(ctx))
		node := pod.AwaitReady(ctx)[0]

		By("deleting the Node")
		asked := sim.Delete(ctx, node.Node())
		sim.AwaitDue(ctx, node.Deleted, asked, 0, 0)
		tainted := sim.AwaitDue(ctx, node.Tainted, asked, 0, 0)
		Expect(node.Node().Spec.Taints).To(ContainElement(HaveField("ToString()", "karpenter.sh/disrupted:NoSchedule")))
		Expect(node.Node().Labels).To(HaveKey(corev1.LabelNodeExcludeBalancers))
		sim.AwaitDue(ctx, deleted(pod), tainted, 0, 0)

		By("waiting out the shortest drain")
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(pod.Changes().Last()).To(Satisfy(history.Evicted))
		draining := node.Became(karpv1.ConditionTypeDrained, metav1.ConditionUnknown)
		Expect(drained(node)()).To(BeDue(draining, timing.MinimumDrain, timing.DrainPoll+sim.Timeouts.React))
		for _, call := range node.Calls(fault.Delete) {
			Expect(history.OfCall(call)).To(BeDue(draining, timing.MinimumDrain, sim.Timeouts.Terminate))
		}
		Expect(sim.History).To(HaveDeletedOnly(node))
	},
}

var shortestDrain = framework.Spec{
	ID: "termination-01", Variant: "empty",
	Name:  "takes five seconds to drain a node that has no pods",
	Since: "v1.10.0", MaxNodes: 3, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx), 3)
		steps.Vacate(ctx, sim, web)
		steps.ExpectPunctual(timing.MinimumDrain, lo.Map(nodes, func(node history.Machine, _ int) time.Duration {
			asked := sim.Delete(ctx, node.Node())
			return sim.AwaitDue(ctx, drained(node), asked, timing.MinimumDrain-time.Second, time.Second+timing.DrainPoll).At.Sub(asked.At)
		}))
	},
}

var evictionOrder = framework.Spec{
	ID:    "termination-02",
	Name:  "evicts ordinary pods, their daemons, critical pods and critical daemons, each group after the one before is gone",
	Since: "v1.6.0", MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const shutdown = 15 * time.Second
		slow, pool := workload.SlowToStop(shutdown), sim.NodePool(ctx)
		daemon, criticalDaemon := sim.DaemonSet(ctx, pool, slow), sim.DaemonSet(ctx, pool, slow, workload.Critical())
		nodeCritical := func(t *workload.Template) { t.Pod.Spec.PriorityClassName = "system-node-critical" }
		groups := []*framework.Workload{sim.Pod(ctx, pool, slow), daemon, sim.Pod(ctx, pool, slow, nodeCritical), criticalDaemon}
		node := shareNode(ctx, groups...)

		By("deleting the Node")
		turn := sim.Delete(ctx, node.Node())
		for _, group := range groups {
			evicted := sim.AwaitDue(ctx, deleted(group), turn, 0, timing.DrainPoll)
			Expect(evicted).To(ComeAfter(turn))
			turn = sim.AwaitDue(ctx, stopped(group), evicted, shutdown, 0)
			Expect(original(group).Last()).To(Satisfy(history.Evicted))
		}
		sim.AwaitDue(ctx, drained(node), turn, 0, timing.DrainPoll)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
	},
}

var statefulPod = framework.Spec{
	ID: "termination-04", Variant: "stateful",
	Name:     "launches a node for a StatefulSet's pod while that is still stopping",
	MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const shutdown = time.Minute
		pool := sim.NodePool(ctx)
		db := sim.StatefulSet(ctx, pool, workload.SlowToStop(shutdown))
		node := db.AwaitReady(ctx)[0]

		By("deleting the pod, and then its Node")
		sim.Delete(ctx, db.Pods()[0])
		sim.Await(ctx, deleted(db), sim.Timeouts.React)
		sim.AwaitDue(ctx, steps.Created(pool, 2), sim.Delete(ctx, node.Node()), 0, timing.PodRecheck+timing.BatchIdle)
		sim.AwaitGone(ctx, shutdown+sim.Timeouts.Terminate, node)
		Expect(db.AwaitReady(ctx)).To(ConsistOf(pool.Nth(ctx, 2, 0)))
	},
}

var timedDoNotDisrupt = framework.Spec{
	ID:    "termination-05",
	Name:  "evicts a do-not-disrupt pod when its duration has run out, or when the annotation is removed",
	Since: "v1.12.0", MaxNodes: 1, Takes: 4*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		durations := []time.Duration{time.Minute, 2*time.Minute + 30*time.Second}
		timed := lo.Map(durations, func(duration time.Duration, _ int) *framework.Workload {
			return sim.Pod(ctx, pool, workload.Annotation(karpv1.DoNotDisruptAnnotationKey, duration.String()))
		})
		pinned := sim.Pod(ctx, pool, workload.DoNotDisrupt())
		node := shareNode(ctx, timed[0], timed[1], pinned)

		By("deleting the Node a while after the pods started")
		sim.Never(ctx, durations[0]/2, node.Touched)
		sim.Delete(ctx, node.Node())
		for i, pod := range timed {
			started := history.Exactly("it started", pod.Changes().Last().Status.StartTime.Time)
			sim.AwaitDue(ctx, deleted(pod), started, durations[i], timing.EvictionRetry)
		}
		sim.Never(ctx, time.Minute, deleted(pinned), drained(node))

		By("removing the last pod's annotation")
		released := sim.Annotate(ctx, pinned.Object, karpv1.DoNotDisruptAnnotationKey, "")
		sim.AwaitDue(ctx, deleted(pinned), released, 0, timing.EvictionRetry)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(node.Pods().Ever()).To(HaveEach(Satisfy(history.Evicted)))
	},
}
