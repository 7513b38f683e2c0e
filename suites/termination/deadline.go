package termination

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

const (
	nodeGrace = time.Minute
	podGrace  = 30 * time.Second
)

func deadlineSpecs() []framework.Spec {
	return []framework.Spec{forcedOut, slowToStop, alreadyStopping, forcedOutEvent}
}

// deleteUnderDeadline runs a pod that uses all its grace on a node that has a terminationGracePeriod, and deletes the node.
func deleteUnderDeadline(ctx context.Context, sim *framework.Sandbox, options ...workload.Option) (*framework.Workload, history.Machine) {
	GinkgoHelper()
	pod := sim.Pod(ctx, sim.NodePool(ctx, nodepool.TerminationGracePeriod(nodeGrace)), append(options, workload.SlowToStop(podGrace))...)
	node := pod.AwaitReady(ctx)[0]

	By("deleting the NodeClaim")
	sim.Delete(ctx, node.Claim())
	sim.Await(ctx, node.Deadline, sim.Timeouts.React)
	Expect(node.Deadline().At).To(BeTemporally("==", node.Claim().DeletionTimestamp.Add(nodeGrace)))
	return pod, node
}

var forcedOut = framework.Spec{
	ID:    "termination-03",
	Name:  "leaves a do-not-disrupt pod alone until only its own grace is left before the node's deadline",
	Since: "v1.6.0", MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pod, node := deleteUnderDeadline(ctx, sim, workload.DoNotDisrupt())

		sim.AwaitDue(ctx, deleted(pod), node.Deleted(), nodeGrace-podGrace, timing.EvictionRetry)
		Expect(pod.Changes().Last()).NotTo(Satisfy(history.Evicted))

		// The pod is granted what is left, in whole seconds.
		sim.AwaitDue(ctx, drained(node), node.Deleted(), nodeGrace-history.Skew, history.Skew+timing.DrainPoll)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
	},
}

var slowToStop = framework.Spec{
	ID:    "termination-04",
	Name:  "evicts an ordinary pod at once despite a later deadline, and waits for it to use its grace",
	Since: "v1.6.0", MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pod, node := deleteUnderDeadline(ctx, sim)

		evicted := sim.AwaitDue(ctx, deleted(pod), node.Deleted(), 0, 0)
		gone := sim.AwaitDue(ctx, stopped(pod), evicted, podGrace, 0)
		Expect(pod.Changes().Last()).To(Satisfy(history.Evicted))

		sim.AwaitDue(ctx, drained(node), gone, 0, timing.DrainPoll)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
	},
}

var alreadyStopping = framework.Spec{
	ID: "termination-04", Variant: "already-stopping",
	Name:  "cuts short the grace of a pod that was stopping before the drain, and would outlast the deadline",
	Since: "v1.7.0", MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pod := sim.Pod(ctx, sim.NodePool(ctx, nodepool.TerminationGracePeriod(nodeGrace)), workload.SlowToStop(time.Hour))
		node := pod.AwaitReady(ctx)[0]

		By("deleting the pod, and then the NodeClaim")
		sim.Delete(ctx, pod.Object)
		stopping := sim.Await(ctx, deleted(pod), sim.Timeouts.React)
		sim.Delete(ctx, node.Claim())
		// The pod is granted what is left when Karpenter reacts, and Kubernetes counts that from the first deletion.
		sim.AwaitDue(ctx, stopped(pod), stopping, nodeGrace-sim.Timeouts.React, sim.Timeouts.React)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
	},
}

var forcedOutEvent = framework.Spec{
	ID:    "termination-08",
	Name:  "tells a pod that it forces out how much of its grace it got, in plain numbers",
	Since: "v1.5.0", MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pod, node := deleteUnderDeadline(ctx, sim, workload.DoNotDisrupt())

		forced := sim.AwaitDue(ctx, deleted(pod), node.Deleted(), nodeGrace-podGrace, timing.EvictionRetry)
		granted := *pod.Changes().Since(forced)[0].Object.DeletionGracePeriodSeconds
		Expect(time.Duration(granted) * time.Second).To(BeNumerically("~", node.Deadline().At.Sub(forced.At), time.Second+history.Skew))
		Eventually(ctx, pod.Events).Should(HaveEvent("Disrupted",
			fmt.Sprintf("granted %d seconds", granted), fmt.Sprintf("its %.0f terminationGracePeriodSeconds", podGrace.Seconds())))
	},
}
