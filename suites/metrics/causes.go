package metrics

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func removals() []removal {
	const forceful = "Forceful Termination"
	spec := func(variant string, takes time.Duration, needs ...provider.Capability) framework.Spec {
		return framework.Spec{Variant: variant, Needs: needs, MaxNodes: 2, Takes: takes}
	}
	repair := spec("unhealthy", 90*time.Second, steps.NeedsUnhealthy...)
	legacyRepair := repair
	legacyRepair.Variant, legacyRepair.Since = legacyRepairVariant, "v1.5.0"
	launchTimeout := spec("launch-timeout", timing.LaunchTimeout+90*time.Second, provider.Injects(fault.APIError))
	launchTimeout.Since, launchTimeout.Disruptive = "v1.7.0", true

	return []removal{
		{spec("drifted", time.Minute), "has drifted", "Drifted", "drifted", drift},
		{spec("underutilized", 90*time.Second, provider.NamedSizes), "is oversized", "Underutilized", "underutilized", consolidate},
		{spec("empty", 90*time.Second), "is empty", "Empty", "empty", vacate},
		{repairmode.Default.Only(repair), "is repaired", "Unhealthy", "unhealthy", makeUnhealthy},
		{repairmode.Legacy.Only(legacyRepair), "is repaired in legacy mode", forceful, "unhealthy", makeUnhealthy},
		{spec("deleted", 30*time.Second), "a user deletes", forceful, "", deleteNode},
		{spec("expired", 3*time.Minute), "has expired", forceful, "expired", expire},
		{spec("garbage-collected", 3*time.Minute, provider.Injects(fault.Vanishes)), "has lost its instance", "", "garbage_collected", vanish},
		{
			spec("insufficient-capacity", 30*time.Second, provider.Injects(fault.InsufficientCapacity)),
			"finds no capacity", "", "insufficient_capacity", launchUnder(fault.Spec{Type: fault.InsufficientCapacity, Count: 1}),
		},
		{spec("nodeclass-not-ready", 30*time.Second, provider.BreaksNodeClass), "has a broken NodeClass", "", "nodeclass_not_ready", breakClass},
		{launchTimeout, "never launches", "", "launch_timeout", launchUnder(failingCreate)},
		{
			spec("registration-timeout", timing.RegistrationTimeout+time.Minute, provider.Injects(fault.NeverRegisters)),
			"never registers", "", "registration_timeout", launchUnder(fault.Spec{Type: fault.NeverRegisters, Count: 1}),
		},
	}
}

var failingCreate = fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.Create}}

func occupy(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) history.Machine {
	GinkgoHelper()
	nodes := sim.Deploy(ctx, pool, workload.Replicas(podsPerNode)).AwaitReady(ctx)
	Expect(nodes).To(HaveLen(1))
	return nodes[0]
}

func drift(ctx context.Context, sim *framework.Sandbox) history.Machine {
	pool := sim.NodePool(ctx)
	node := occupy(ctx, sim, pool)
	pool.Drift(ctx)
	return node
}

func consolidate(ctx context.Context, sim *framework.Sandbox) history.Machine {
	sizes := sim.Provider.Sizes
	pool := sim.NodePool(ctx, nodepool.Sizes(sizes.Large))
	node := occupy(ctx, sim, pool)
	steps.Unblock(ctx, sim, pool, nodepool.Sizes(sizes.Small, sizes.Large), nodepool.Consolidate(0))
	return node
}

// vacate leaves only the pods of DaemonSets, which are all that an empty node has to drain.
func vacate(ctx context.Context, sim *framework.Sandbox) history.Machine {
	pool := surplus.Pool(ctx, sim)
	node := surplus.Empty(ctx, sim, pool, 1)[0]
	for range podsPerNode {
		sim.DaemonSet(ctx, pool).AwaitReady(ctx)
	}
	pool.Edit(ctx, nodepool.Budget("100%"))
	return node
}

func makeUnhealthy(ctx context.Context, sim *framework.Sandbox) history.Machine {
	node := occupy(ctx, sim, sim.NodePool(ctx))
	problem := steps.MakeUnhealthy(ctx, sim, node)
	sim.Await(ctx, node.Touched, problem.Toleration+timing.DisruptionLoop+sim.Timeouts.React)
	return node
}

func deleteNode(ctx context.Context, sim *framework.Sandbox) history.Machine {
	node := occupy(ctx, sim, sim.NodePool(ctx))
	sim.Delete(ctx, node.Node())
	return node
}

func expire(ctx context.Context, sim *framework.Sandbox) history.Machine {
	return occupy(ctx, sim, sim.NodePool(ctx, nodepool.ExpireAfter(sim.Timeouts.Provision)))
}

func vanish(ctx context.Context, sim *framework.Sandbox) history.Machine {
	node := occupy(ctx, sim, sim.NodePool(ctx))
	sim.Inject(ctx, fault.Spec{Type: fault.Vanishes}, node)
	return node
}

func launchUnder(failure fault.Spec) func(context.Context, *framework.Sandbox) history.Machine {
	return func(ctx context.Context, sim *framework.Sandbox) history.Machine {
		pool := sim.NodePool(ctx)
		sim.Inject(ctx, failure)
		sim.Deploy(ctx, pool)
		return pool.Nth(ctx, 1, sim.Timeouts.Provision)
	}
}

// breakClass makes a NodeClaim by hand, since a pool with a broken NodeClass makes none.
func breakClass(ctx context.Context, sim *framework.Sandbox) history.Machine {
	pool := sim.NodePool(ctx)
	framework.Edit(ctx, sim, sim.NodeClass(ctx), func(class *unstructured.Unstructured) { sim.Provider.Details.BreakNodeClass(class, true) })
	Eventually(ctx, pool.Get).Within(sim.Timeouts.Provision).Should(HaveCondition("NodeClassReady", metav1.ConditionFalse))
	return sim.NodeClaim(ctx)
}
