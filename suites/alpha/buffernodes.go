package alpha

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// bufferNodeSpecs are about what becomes of a buffer's nodes.
func bufferNodeSpecs() []framework.Spec {
	return []framework.Spec{consumed, notEmpty, driftedSpare, expiredSpare, severalBuffers, shortLived}
}

var consumed = framework.Spec{
	ID:       "alpha-04",
	Name:     "lets real pods share a buffer's node and take its room, and then refills the buffer",
	MaxNodes: 2, Takes: 2*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		spare := newBuffer(ctx, sim, viaTemplate.create(ctx, sim, pool, half), replicas(1))
		nodes := spare.awaitFit(ctx, 1, pool, 1)

		By("adding a pod that fits beside the buffer")
		web := sim.Deploy(ctx, pool, half)
		Expect(web.AwaitReady(ctx)).To(Equal(nodes))
		sim.Never(ctx, bufferRecheck+sim.Timeouts.React, steps.Created(pool, 2))

		By("adding one that takes the buffer's room")
		scaled := web.Scale(ctx, 2)
		Expect(web.AwaitReady(ctx)).To(Equal(nodes))
		sim.AwaitDue(ctx, steps.Created(pool, 2), scaled, 0, bufferRecheck+timing.BatchIdle)
		spare.awaitFit(ctx, 1, pool, 2)
	},
}

var notEmpty = framework.Spec{
	ID:    "alpha-05",
	Name:  "removes a node that holds only a buffer once the buffer has shrunk or is deleted, and no sooner",
	Since: "v1.15.0", MaxNodes: 2, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim)
		spare, nodes := spareNodes(ctx, sim, pool, 2)
		pool.Edit(ctx, nodepool.Budget("100%"))
		sim.Never(ctx, timing.SeveralLoops, steps.Touched(nodes...))

		By("shrinking the buffer")
		sim.AwaitDue(ctx, steps.Touched(nodes...), spare.edit(ctx, replicas(1)), timing.Validation, timing.BatchIdle+timing.DisruptionLoop)
		last := spare.awaitFit(ctx, 1, pool, 1)[0]
		Expect(last.Events()).To(HaveEvent("Unconsolidatable", "has buffer pods"))

		By("deleting it")
		sim.AwaitDue(ctx, last.Touched, sim.Delete(ctx, spare.object), timing.Validation, timing.DisruptionLoop)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, last)
		Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonEmpty, nodes...))
		Expect(pool.EverLaunched()).To(ConsistOf(nodes))
	},
}

var driftedSpare = framework.Spec{
	ID: "alpha-06", Variant: "drifted",
	Name:     "replaces a buffer's node that has drifted",
	MaxNodes: 2, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		spare, nodes := spareNodes(ctx, sim, pool, 1)

		sim.AwaitDue(ctx, nodes[0].Touched, pool.Drift(ctx), 0, timing.DisruptionLoop)
		sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, nodes...)
		spare.awaitFit(ctx, 1, pool, 1)
		Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonDrifted, nodes...))
		Expect(pool.EverLaunched()).To(HaveLen(2))
	},
}

var expiredSpare = framework.Spec{
	ID: "alpha-06", Variant: "expired",
	Name:     "restores a buffer whose node has expired",
	MaxNodes: 1, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		lifetime := sim.Timeouts.Provision
		pool := sim.NodePool(ctx, nodepool.ExpireAfter(lifetime))
		spare, nodes := spareNodes(ctx, sim, pool, 1)

		expired := sim.AwaitDue(ctx, nodes[0].Deleted, nodes[0].Created(), lifetime, 0)
		sim.AwaitDue(ctx, steps.Created(pool, 2), expired, 0, bufferRecheck+timing.BatchIdle)
		spare.awaitFit(ctx, 1, pool, 1)
		Expect(sim.History).To(HaveDeletedOnly(nodes...))
	},
}

var severalBuffers = framework.Spec{
	ID: "alpha-08", Variant: "several",
	Name:     "adds up the room of two buffers, and keeps that of one when the other is deleted",
	MaxNodes: 3, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim)
		template := viaTemplate.create(ctx, sim, pool, whole)
		one, two := newBuffer(ctx, sim, template, replicas(1)), newBuffer(ctx, sim, template, replicas(2))
		one.awaitFit(ctx, 1, pool, 3)
		two.awaitFit(ctx, 2, pool, 3)

		By("deleting the larger")
		sim.Delete(ctx, two.object)
		pool.Edit(ctx, nodepool.Budget("100%"))
		kept := one.awaitFit(ctx, 1, pool, 1)[0]
		sim.Never(ctx, timing.DisruptionLoop+timing.Validation, kept.Touched, steps.Created(pool, 4))
	},
}

var shortLived = framework.Spec{
	ID: "alpha-08", Variant: "short-lived",
	Name:  "leaves no node behind for a buffer that is deleted as soon as its launch begins",
	Since: "v1.15.0", MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.RemoveEmpty(0))
		spare := newBuffer(ctx, sim, viaTemplate.create(ctx, sim, pool, whole), replicas(1))
		node := pool.Nth(ctx, 1, sim.Timeouts.React)
		sim.Delete(ctx, spare.object)

		sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, node)
		sim.Never(ctx, bufferRecheck+sim.Timeouts.React, steps.Created(pool, 2))
		Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonEmpty, node))
	},
}
