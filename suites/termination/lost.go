package termination

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// lostInstanceSpecs are about the short cut for a Node that has nothing left to drain. It takes both signs:
// the Node is not Ready, and the cloud has no instance.
func lostInstanceSpecs() []framework.Spec {
	return []framework.Spec{lostAndUnready, lostButReady, unreadyButRunning}
}

// protectedNode returns a node with a pod that a PodDisruptionBudget keeps from being evicted.
func protectedNode(ctx context.Context, sim *framework.Sandbox) history.Machine {
	GinkgoHelper()
	db := sim.StatefulSet(ctx, sim.NodePool(ctx))
	node := db.AwaitReady(ctx)[0]
	db.Protect(ctx, 1)
	return node
}

func nodeGone(node history.Machine) func() history.Moment {
	return func() history.Moment { return node.NodeChanges().Gone("the Node of " + node.Name + " was gone") }
}

func silent(node history.Machine) func() history.Moment {
	return func() history.Moment { return node.Reported(corev1.NodeReady, corev1.ConditionUnknown) }
}

var lostAndUnready = framework.Spec{
	ID: "termination-12", Variant: "not-ready",
	Name:  "lets a deleted Node go without a drain when it is not Ready and its instance is gone",
	Needs: []provider.Capability{provider.Injects(fault.Vanishes), provider.LogsCalls},
	Since: "v1.5.0", MaxNodes: 1, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		node := protectedNode(ctx, sim)

		By("letting garbage collection pass, so that it does not get to the node first")
		passes := len(sim.History.Calls(fault.List))
		Eventually(ctx, sim.History.Calls).WithArguments(fault.List).Within(timing.GarbageCollection + sim.Timeouts.React).Should(HaveLen(passes + 1))

		By("destroying the instance")
		sim.Inject(ctx, fault.Spec{Type: fault.Vanishes}, node)
		sim.Await(ctx, silent(node), sim.Timeouts.Provision)
		Expect(node.Touched()).NotTo(Happen())

		By("deleting the Node")
		sim.AwaitDue(ctx, nodeGone(node), sim.Delete(ctx, node.Node()), 0, 0)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(node.Tainted()).NotTo(Happen())
		Expect(node.Pods().Ever()).NotTo(ContainElement(Satisfy(history.Evicted)))
	},
}

var lostButReady = framework.Spec{
	ID: "termination-12", Variant: "ready",
	Name:  "drains a deleted Node whose instance is gone for as long as the Node is Ready",
	Needs: []provider.Capability{provider.Injects(fault.Vanishes)},
	Since: "v1.5.0", MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		node := protectedNode(ctx, sim)

		By("destroying the instance, and deleting the Node before Kubernetes notices")
		sim.Await(ctx, sim.Inject(ctx, fault.Spec{Type: fault.Vanishes}, node).Onset, sim.Timeouts.React)
		sim.AwaitDue(ctx, node.Tainted, sim.Delete(ctx, node.Node()), 0, 0)
		Eventually(ctx, node.Events).Should(HaveEvent("FailedDraining"))

		By("waiting for the Node to stop being Ready")
		unready := sim.Await(ctx, silent(node), sim.Timeouts.Provision)
		sim.AwaitDue(ctx, nodeGone(node), unready, 0, timing.DrainPoll)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
	},
}

var unreadyButRunning = framework.Spec{
	ID: "termination-12", Variant: "instance-runs",
	Name:  "drains a deleted Node that is not Ready while its instance runs",
	Needs: []provider.Capability{provider.Injects(fault.NotReady)},
	Since: "v1.5.0", MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pod := sim.Pod(ctx, sim.NodePool(ctx), workload.DoNotDisrupt())
		node := pod.AwaitReady(ctx)[0]
		sim.Sicken(ctx, corev1.NodeReady, corev1.ConditionFalse, node)

		By("deleting the Node")
		sim.AwaitDue(ctx, node.Tainted, sim.Delete(ctx, node.Node()), 0, 0)
		sim.Never(ctx, 30*time.Second, nodeGone(node), deleted(pod))

		By("releasing the pod")
		sim.AwaitDue(ctx, deleted(pod), sim.Annotate(ctx, pod.Object, karpv1.DoNotDisruptAnnotationKey, ""), 0, timing.EvictionRetry)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
	},
}
