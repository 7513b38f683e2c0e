package consolidation

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func replacementSpecs() []framework.Spec {
	return []framework.Spec{
		oversized,
		nothingCheaper,
		merged("consolidation-06", karpv1.CapacityTypeOnDemand, needsSizes, provider.Settings{}),
		balancedReplacement,
	}
}

var oversized = framework.Spec{
	ID: "consolidation-06", Variant: "oversized",
	Name:  "launches a strictly cheaper node, and deletes the oversized one only once that is initialized",
	Since: "v1.9.0", Needs: needsSizes, MaxNodes: 2, Takes: 2*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sizes := sim.Provider.Sizes
		pool := surplus.Pool(ctx, sim, nodepool.Sizes(sizes.Large), nodepool.StartupTaint(steps.Warming))
		web := sim.Deploy(ctx, pool)
		old := pool.Nth(ctx, 1, sim.Timeouts.Provision)
		steps.Warm(ctx, sim, old)
		web.AwaitReady(ctx)

		By("allowing smaller sizes")
		pool.Edit(ctx, nodepool.Sizes(sizes.Small, sizes.Medium, sizes.Large))
		allowed := surplus.Allow(ctx, sim, pool, "100%")
		decided := sim.AwaitDue(ctx, func() history.Moment {
			return old.Events().Saying("ConsolidationCandidate", "replace").First("the node was a candidate")
		}, allowed, 0, timing.DisruptionLoop)
		sim.AwaitDue(ctx, old.Tainted, decided, timing.Validation, 0)

		By("keeping the replacement from initializing for a while")
		replacement := pool.Nth(ctx, 2, sim.Timeouts.React)
		Expect(requested(replacement, corev1.LabelInstanceTypeStable)).To(ConsistOf(sizes.Small, sizes.Medium))
		sim.Await(ctx, replacement.Registered, sim.Timeouts.Provision)
		sim.Never(ctx, 30*time.Second, old.Deleted, old.Untainted)

		By("letting it initialize")
		sim.AwaitDue(ctx, old.Deleted, steps.Warm(ctx, sim, replacement), 0, timing.ReplacementPoll)
		Expect(surplus.ExpectReplaced(ctx, sim, allowed, web, old)).To(Equal(replacement))
	},
}

var nothingCheaper = framework.Spec{
	ID: "consolidation-06", Variant: "nothing-cheaper",
	Name:  "keeps a node while its pod fits on no cheaper one",
	Needs: needsSizes, MaxNodes: 2, Takes: 2*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim, nodepool.Sizes(sim.Provider.Sizes.Small, sim.Provider.Sizes.Medium))
		big := sim.Deploy(ctx, pool, workload.CPU("3"))
		node := big.AwaitReady(ctx)[0]
		web := sim.Deploy(ctx, pool)
		Expect(web.AwaitReady(ctx)).To(ConsistOf(node))

		surplus.Allow(ctx, sim, pool, "100%")
		surplus.ExpectKept(ctx, sim, node, "cheaper node")

		By("removing the big pod")
		Expect(steps.Size(surplus.ExpectReplaced(ctx, sim, big.Scale(ctx, 0), web, node))).To(Equal(sim.Provider.Sizes.Small))
	},
}

func merged(id, capacityType string, needs []provider.Capability, settings provider.Settings) framework.Spec {
	return framework.Spec{
		ID: id, Variant: "merged",
		Name:  "replaces two " + capacityType + " nodes at once with one of the only size that is cheaper than either",
		Needs: needs, Settings: settings, MaxNodes: 3, Takes: 2 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := surplus.Pool(ctx, sim, nodepool.CapacityTypes(capacityType))
			layout := surplus.Mergeable(ctx, sim, pool)

			replacement := surplus.ExpectReplaced(ctx, sim, surplus.Release(ctx, sim, pool), layout.Web, layout.Nodes...)
			Expect(requested(replacement, corev1.LabelInstanceTypeStable)).To(ConsistOf(sim.Provider.Sizes.Small))
			Expect(pool.EverLaunched()).To(HaveLen(3))
		},
	}
}

// Halving one of two medium nodes saves about 1/4 of the price. It has three pods, so it disrupts 4/6 while
// the other has one pod, a score of 0.38, and 4/10 once that has five, a score of 0.63.
var balancedReplacement = framework.Spec{
	ID: "consolidation-06", Variant: "balanced",
	Name:  "replaces a node under the policy Balanced only once the share saved is half the share disrupted",
	Since: "v1.14.0", Needs: needsZones,
	MaxNodes: 3, Takes: 2*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sizes, zones := sim.Provider.Sizes, sim.Provider.Zones
		pool := surplus.Pool(ctx, sim, policy(balanced), nodepool.Sizes(sizes.Medium))
		web := sim.Deploy(ctx, pool, workload.Replicas(3), workload.Select(corev1.LabelTopologyZone, zones[0]))
		other := sim.Deploy(ctx, pool, workload.Select(corev1.LabelInstanceTypeStable, sizes.Medium), workload.Select(corev1.LabelTopologyZone, zones[1]))
		node := web.AwaitReady(ctx)[0]
		other.AwaitReady(ctx)

		pool.Edit(ctx, nodepool.Sizes(sizes.Small, sizes.Medium))
		surplus.Allow(ctx, sim, pool, "100%")
		sim.Never(ctx, decision+sim.Timeouts.React, node.Touched)
		Expect(node.Events()).To(HaveEvent("ConsolidationCandidate"))

		By("adding pods to the other node")
		Expect(steps.Size(surplus.ExpectReplaced(ctx, sim, other.Scale(ctx, 5), web, node))).To(Equal(sizes.Small))
		Expect(node.Events()).To(HaveEvent("ConsolidationApproved", "threshold 0.50"))
	},
}
