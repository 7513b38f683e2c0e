package storage

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func limitSpecs() []framework.Spec { return []framework.Spec{fullNode, plannedLimit, unknownDriver} }

var fullNode = framework.Spec{
	ID: "storage-05", Variant: "existing-node",
	Name:     "launches another node for a pod whose volume is one more than an existing node can attach",
	Needs:    needsDriver,
	MaxNodes: 2, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		limit := sim.Provider.Details.VolumeLimit
		pool, class := sim.NodePool(ctx), driverClass(ctx, sim)
		full := placement.SoleNode(ctx, sim, sim.StatefulSet(ctx, pool, perReplica(class, limit)))
		Eventually(ctx, func() []*storagev1.VolumeAttachment { return attachments(sim, full).Current() }).Should(HaveLen(limit))

		By("adding a pod with one volume")
		Expect(sim.StatefulSet(ctx, pool, perReplica(class, 1)).AwaitReady(ctx)).NotTo(ContainElement(full))
		Expect(pool.EverLaunched()).To(HaveLen(2))
	},
}

var plannedLimit = framework.Spec{
	ID: "storage-05", Variant: "new-nodes",
	Name:  "plans for the volume limit of nodes that have yet to start",
	Needs: []provider.Capability{provider.NamedSizes, provider.Volumes, provider.KnowsVolumeLimits},
	Since: "v1.15.0", MaxNodes: 2, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.StartupTaint(steps.Warming))
		db := sim.StatefulSet(ctx, pool, workload.Replicas(4), workload.CPU("300m"), perReplica(driverClass(ctx, sim), sim.Provider.Details.VolumeLimit/2))

		By("holding the nodes back, so that no volume is attached yet")
		pool.Nth(ctx, 2, sim.Timeouts.Provision)
		sim.Never(ctx, timing.SeveralPasses, steps.Created(pool, 3))
		for _, node := range pool.Machines() {
			Expect(placement.MilliCPU(node)).To(BeNumerically("<", 4*300), "Karpenter planned all four pods for one node")
			steps.Warm(ctx, sim, node)
		}
		Expect(db.AwaitReady(ctx)).To(Equal(pool.EverLaunched()))
	},
}

var unknownDriver = framework.Spec{
	ID: "storage-05", Variant: "unknown-driver",
	Name:  "counts a pod that was put on a node by name, though the drivers of its unbound and missing claims cannot be told",
	Needs: []provider.Capability{provider.NamedSizes}, MaxNodes: 2, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, most := sim.NodePool(ctx), workload.CPU("1200m")
		node := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]
		sim.Pod(ctx, pool, most, claimed(ctx, sim, claimOf("", "")), ephemeral(claimOf("sawhorse-no-such-class", "")), named("absent"),
			func(t *workload.Template) { t.Pod.Spec.NodeName = node.NodeName() })

		Expect(sim.Deploy(ctx, pool, most).AwaitReady(ctx)).NotTo(ContainElement(node))
	},
}
