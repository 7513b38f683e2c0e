package nodeclaim

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// collectionSpecs are about a cloud and a cluster that disagree on what exists.
func collectionSpecs() []framework.Spec {
	return slices.Concat(
		[]framework.Spec{withoutNode, destroyed("not-ready", "is not Ready", false), destroyed("absent", "is absent", true), unlisted, unlistedWhileBooting, orphan},
		repairmode.Both(foreignNode),
	)
}

var needsVanishing = []provider.Capability{provider.Injects(fault.Vanishes), provider.LogsCalls}

func vanish(ctx context.Context, sim *framework.Sandbox, machine history.Machine) {
	GinkgoHelper()
	By("destroying the instance")
	sim.Await(ctx, sim.Inject(ctx, fault.Spec{Type: fault.Vanishes}, machine).Onset, sim.Timeouts.React)
}

// dropNode removes a Node without Karpenter's termination, which would delete the NodeClaim.
func dropNode(ctx context.Context, sim *framework.Sandbox, machine history.Machine) history.Moment {
	GinkgoHelper()
	framework.Edit(ctx, sim, machine.Node(), func(node *corev1.Node) { node.Finalizers = nil })
	return sim.Delete(ctx, machine.Node())
}

// expectCollection expects the first pass of garbage collection after a moment to delete the NodeClaim.
func expectCollection(ctx context.Context, sim *framework.Sandbox, machine history.Machine, from history.Moment) {
	GinkgoHelper()
	By("waiting for garbage collection")
	deleted := sim.AwaitDue(ctx, machine.Deleted, from, 0, timing.GarbageCollection)
	sim.AwaitGone(ctx, sim.Timeouts.Terminate, machine)
	Eventually(ctx, func() history.Moment { return deleted }).Should(Satisfy(func(deleted history.Moment) bool {
		return slices.ContainsFunc(sim.History.Calls(fault.List), func(pass provider.Call) bool {
			return deleted.Follows(history.OfCall(pass)) && deleted.At.Sub(pass.At) < sim.Timeouts.React
		})
	}), "the deletion should follow a List at once")
	Expect(sim.History).To(HaveDeletedOnly(machine))
}

var withoutNode = framework.Spec{
	ID:    "nodeclaim-07",
	Name:  "collects a registered NodeClaim that has neither an instance nor a Node",
	Needs: needsVanishing, MaxNodes: 1, Takes: 2*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		machine := running(ctx, sim)
		vanish(ctx, sim, machine)
		expectCollection(ctx, sim, machine, dropNode(ctx, sim, machine))
	},
}

func destroyed(variant, phrase string, dropIt bool) framework.Spec {
	return framework.Spec{
		ID: "nodeclaim-08", Variant: variant,
		Name:  "collects the NodeClaim of a destroyed instance once its Node " + phrase + ", and finds its pod a new node",
		Needs: needsVanishing, MaxNodes: 2, Takes: 4 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			web := sim.Deploy(ctx, sim.NodePool(ctx))
			machine := web.AwaitReady(ctx)[0]
			sim.Annotate(ctx, machine.Node(), karpv1.DoNotRepairAnnotationKey, "true") // a short toleration could come first
			vanish(ctx, sim, machine)

			if dropIt {
				expectCollection(ctx, sim, machine, dropNode(ctx, sim, machine))
			} else {
				silent := func() history.Moment { return machine.Reported(corev1.NodeReady, corev1.ConditionUnknown) }
				expectCollection(ctx, sim, machine, sim.Await(ctx, silent, sim.Timeouts.Provision))
			}
			// Kubernetes takes about a minute to delete the pods of a Node that is gone.
			sim.Await(ctx, steps.PodDeleted(machine), 2*time.Minute)
			Expect(web.AwaitReady(ctx)).NotTo(ContainElement(machine))
		},
	}
}

var unlisted = framework.Spec{
	ID:    "nodeclaim-09",
	Name:  "keeps a NodeClaim whose Node is Ready through two passes, two minutes apart, in which List omits its instance",
	Needs: []provider.Capability{provider.Injects(fault.ListOmits), provider.Injects(fault.NotReady), provider.LogsCalls},
	Since: "v1.5.0", MaxNodes: 1, Takes: 6*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		machine := running(ctx, sim)
		sim.Inject(ctx, fault.Spec{Type: fault.ListOmits}, machine)

		before := len(sim.History.Calls(fault.List))
		passes := func() []provider.Call { return sim.History.Calls(fault.List)[before:] }
		Eventually(ctx, passes).Within(2 * (timing.GarbageCollection + sim.Timeouts.React)).Should(HaveLen(2))
		Expect(history.OfCall(passes()[1])).To(BeDue(history.OfCall(passes()[0]), timing.GarbageCollection, sim.Timeouts.React))
		sim.Never(ctx, sim.Timeouts.React, machine.Touched)

		By("seeing that only the Node's readiness saved it")
		sim.Sicken(ctx, corev1.NodeReady, corev1.ConditionFalse, machine)
		expectCollection(ctx, sim, machine, machine.Reported(corev1.NodeReady, corev1.ConditionFalse))
	},
}

var unlistedWhileBooting = framework.Spec{
	ID: "nodeclaim-09", Variant: "unregistered",
	Name:     "keeps a NodeClaim that has yet to register through a pass in which List omits its instance",
	Needs:    []provider.Capability{provider.Injects(fault.ListOmits), provider.Injects(fault.NeverRegisters), provider.LogsCalls},
	MaxNodes: 1, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		hold := sim.Inject(ctx, fault.Spec{Type: fault.NeverRegisters})
		omission := sim.Inject(ctx, fault.Spec{Type: fault.ListOmits})
		machine := sim.NodeClaim(ctx)
		sim.Await(ctx, machine.Launched, sim.Timeouts.Provision)
		sim.Never(ctx, timing.GarbageCollection+sim.Timeouts.React, machine.Deleted)
		Expect(omission.Onset()).To(Happen())

		By("letting it register")
		omission.Lift(ctx)
		hold.Lift(ctx)
		sim.Await(ctx, machine.Initialized, sim.Timeouts.Provision)
	},
}

func foreignNode(repairmode.Mode) framework.Spec {
	return framework.Spec{
		ID:    "nodeclaim-10",
		Name:  "never collects, taints or repairs an empty, unhealthy Node that it did not launch",
		Needs: []provider.Capability{provider.RepairsOwnCondition}, MaxNodes: 1, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			policy, _ := sim.Provider.OwnRepair(false)
			foreign := &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: sim.NewName("foreign")},
				Spec:       corev1.NodeSpec{ProviderID: "elsewhere://" + sim.Name, Taints: []corev1.Taint{team}},
				Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
					{Type: policy.Condition, Status: policy.Status, LastTransitionTime: metav1.Now()},
				}},
			}
			sim.Create(ctx, foreign)

			By("seeing Karpenter remove an empty node of its own meanwhile")
			web, own := steps.Fill(ctx, sim, sim.NodePool(ctx, nodepool.RemoveEmpty(0)), 1)
			steps.Vacate(ctx, sim, web)
			sim.Never(ctx, max(policy.Toleration, timing.GarbageCollection)+timing.DisruptionLoop, func() history.Moment {
				return sim.History.Nodes().Named(foreign.Name).First("the foreign Node was touched", func(node *corev1.Node) bool {
					return history.Deleting(node) || len(node.Finalizers) > 0 || history.Tainted(karpv1.DisruptedTaintKey)(node)
				})
			})
			Expect(sim.History.Nodes().Named(foreign.Name).Current()).To(ConsistOf(HaveCondition(policy.Condition, metav1.ConditionStatus(policy.Status))))
			Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonEmpty, own...))
		},
	}
}

var orphan = framework.Spec{
	ID:       "nodeclaim-11",
	Name:     "relies on the provider to remove an instance that has no NodeClaim, and only that one",
	Needs:    []provider.Capability{provider.Injects(fault.Orphan), provider.CollectsOrphans, provider.FindsInstances},
	MaxNodes: 1, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		owned := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]

		By("launching an instance behind Karpenter's back")
		launch := sim.Inject(ctx, fault.Spec{Type: fault.Orphan, Count: 1, Target: fault.Target{NodePool: pool.Name}})
		sim.Await(ctx, launch.Onset, sim.Timeouts.React)
		Eventually(ctx, sim.Instances).Should(ContainElement(HaveField("ProviderID", launch.Hits()[0].Instance)))

		Eventually(ctx, sim.Instances).Within(sim.Timeouts.CleanUp).Should(ConsistOf(HaveField("ProviderID", owned.Claim().Status.ProviderID)))
		Expect(pool.EverLaunched()).To(ConsistOf(owned))
		Expect(sim.History).To(HaveDisruptedNothing())
	},
}
