package consolidation

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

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

func emptinessSpecs() []framework.Spec {
	return []framework.Spec{emptyAndDrifted, emptyFirst, oneRefilled, roomTaken, outgrown, nominated}
}

var emptyAndDrifted = framework.Spec{
	ID: "consolidation-10", Variant: "same-node",
	Name:  "removes a node that is both drifted and empty as Empty",
	Since: "v1.5.0", MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim)
		node := surplus.Empty(ctx, sim, pool, 1)[0]
		pool.Drift(ctx)
		sim.Await(ctx, node.Drifted, sim.Timeouts.React)

		surplus.ExpectRemoved(ctx, sim, surplus.Release(ctx, sim, pool), empty, node)
	},
}

var emptyFirst = framework.Spec{
	ID: "consolidation-10", Variant: "other-nodes",
	Name:  "takes an empty node first, a drifted one next, and an oversized one last",
	Since: "v1.5.0", Needs: needsZones, MaxNodes: 5, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sizes := sim.Provider.Sizes
		pool := surplus.Pool(ctx, sim, nodepool.Sizes(sizes.Small, sizes.Large))
		// Each pod has a zone of its own, so that none can move to another's node.
		launch := func(zone int, options ...workload.Option) (*framework.Workload, history.Machine) {
			web := sim.Deploy(ctx, pool, append(options, workload.Select(corev1.LabelTopologyZone, sim.Provider.Zones[zone]))...)
			return web, web.AwaitReady(ctx)[0]
		}
		_, stale := launch(0)
		pool.Drift(ctx)
		sim.Await(ctx, stale.Drifted, sim.Timeouts.React)
		leaver, vacant := launch(1)
		big, large := launch(2, workload.CPU("8"))
		launch(2)
		steps.Vacate(ctx, sim, leaver)
		steps.Vacate(ctx, sim, big)

		sim.AwaitDue(ctx, vacant.Disrupted, surplus.Release(ctx, sim, pool), timing.Validation, timing.DisruptionLoop)
		// After an action the loop starts again at once, and drift is not validated.
		Expect(sim.Await(ctx, stale.Disrupted, sim.Timeouts.React)).To(And(ComeAfter(vacant.Disrupted()), BeDue(vacant.Disrupted(), 0, timing.DisruptionLoop/2)))
		Expect(sim.Await(ctx, large.Disrupted, sim.Timeouts.Provision+decision)).To(ComeAfter(stale.Disrupted()))
		Expect(vacant.DisruptionReasons()).To(ConsistOf(empty))
		Expect(stale.DisruptionReasons()).To(ConsistOf(drifted))
		Expect(large.DisruptionReasons()).To(ConsistOf(underutilized))
	},
}

var oneRefilled = framework.Spec{
	ID: "consolidation-11", Variant: "refilled",
	Name:  "spares the empty node that gains a pod during validation, and removes the others without delay",
	Since: "v1.5.0", Needs: []provider.Capability{provider.Metrics}, MaxNodes: 3, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim)
		nodes := surplus.Empty(ctx, sim, pool, 3)
		allowed := surplus.Allow(ctx, sim, pool, "100%")
		decided := surplus.AwaitDecision(ctx, sim, pool, empty)

		By("putting a pod on one of them")
		web := sim.Deploy(ctx, pool, steps.On(nodes[1]))
		surplus.ExpectRemoved(ctx, sim, allowed, empty, nodes[0], nodes[2])
		for _, node := range []history.Machine{nodes[0], nodes[2]} {
			Expect(node.Touched()).To(BeDue(decided, 0, timing.Validation+sim.Timeouts.React))
		}
		Expect(web.AwaitReady(ctx)).To(ConsistOf(nodes[1]))
	},
}

var roomTaken = framework.Spec{
	ID: "consolidation-11", Variant: "room-taken",
	Name:  "drops a deletion when the room for its pods is taken during validation",
	Since: "v1.9.0", Needs: []provider.Capability{provider.NamedSizes, provider.Metrics}, MaxNodes: 2, Takes: 2*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim)
		layout := surplus.Scatter(ctx, sim, pool, 2)
		surplus.Allow(ctx, sim, pool, "100%")
		surplus.AwaitDecision(ctx, sim, pool, underutilized)

		By("filling both nodes")
		layout.Filler.Scale(ctx, 2)
		sim.Never(ctx, decision+sim.Timeouts.React, steps.Touched(layout.Nodes...))
		Expect(sim.History.Events()).To(HaveEvent("ConsolidationRejected", "reason: scheduling"))

		By("making room again")
		layout.Filler.Scale(ctx, 0)
		awaitSurvivor(ctx, sim, pool, layout, decision)
	},
}

var outgrown = framework.Spec{
	ID: "consolidation-11", Variant: "outgrown",
	Name:  "decides anew when a node's pods outgrow its planned replacement during validation",
	Since: "v1.9.0", Needs: []provider.Capability{provider.NamedSizes, provider.Metrics}, MaxNodes: 2, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim)
		_, nodes := surplus.Oversized(ctx, sim, pool, 1)
		surplus.Allow(ctx, sim, pool, "100%")
		surplus.AwaitDecision(ctx, sim, pool, underutilized)

		By("adding a pod that is too big for a small node")
		big := sim.Deploy(ctx, pool, workload.CPU("3"))
		Expect(big.AwaitReady(ctx)).To(Equal(nodes))
		replacement := pool.Nth(ctx, 2, 2*decision+sim.Timeouts.React)
		Expect(requested(replacement, corev1.LabelInstanceTypeStable)).To(ConsistOf(sim.Provider.Sizes.Medium))
		Expect(nodes[0].Events()).To(HaveEvent("ConsolidationRejected", "reason: scheduling"))
	},
}

var nominated = framework.Spec{
	ID: "consolidation-11", Variant: "nominated",
	Name:     "spares an empty node for 20 seconds after it was picked for a pending pod",
	MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.RemoveEmpty(0), nodepool.StartupTaint(steps.Warming))
		first := sim.Deploy(ctx, pool)
		node := pool.Nth(ctx, 1, sim.Timeouts.Provision)
		sim.Await(ctx, node.Registered, sim.Timeouts.Provision)
		steps.Vacate(ctx, sim, first)

		By("letting a pod wait for the node, and leave before that is initialized")
		visitor := sim.Deploy(ctx, pool)
		Eventually(ctx, visitor.Events).Should(HaveEvent("Nominated", node.Name))
		came := visitor.Changes().First("the pod came", history.Exists)
		left := steps.Vacate(ctx, sim, visitor)
		steps.Warm(ctx, sim, node)

		stay := history.Moment{What: "the pod was pending", Earliest: came.At, At: left.At}
		sim.AwaitDue(ctx, node.Touched, stay, timing.Nomination+timing.Validation, timing.DisruptionLoop)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(sim.History).To(HaveDisruptedOnly(empty, node))
	},
}
