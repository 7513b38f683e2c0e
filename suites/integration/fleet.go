package integration

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

const fleetSize = 100

func fleetSpecs() []framework.Spec {
	return []framework.Spec{
		nodePerPod,
		driftedFleet("uniform", "100 like pods", nil, [][]workload.Option{{workload.Replicas(fleetSize)}}),
		driftedFleet("mixed", "100 pods with mixed topology rules", []provider.Capability{provider.ThreeZones}, [][]workload.Option{
			{workload.Replicas(40)},
			{workload.Replicas(30), placement.Spread(corev1.LabelTopologyZone, 1, 3)},
			{workload.Replicas(12), placement.Spread(corev1.LabelHostname, 4, 3)},
			{workload.Replicas(15), placement.Together(corev1.LabelTopologyZone)},
			{workload.Replicas(3), workload.OnePerNode()},
		}),
	}
}

// awaitFleet allows for a cloud that is slower with many nodes than with one.
func awaitFleet(ctx context.Context, sim *framework.Sandbox) {
	GinkgoHelper()
	pods := func() []*corev1.Pod { return sim.History.Pods().Current() }
	Eventually(ctx, pods).Within(3 * sim.Timeouts.Provision).Should(HaveReady(fleetSize))
}

var nodePerPod = framework.Spec{
	ID:       "integration-05",
	Name:     "launches exactly 100 nodes for 100 pods that each fill one",
	Needs:    []provider.Capability{provider.NamedSizes},
	MaxNodes: fleetSize, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		web := sim.Deploy(ctx, pool, workload.Replicas(fleetSize), workload.CPU(overHalf))
		awaitFleet(ctx, sim)
		Expect(web.AwaitReady(ctx)).To(HaveLen(fleetSize))
		sim.Never(ctx, timing.BatchMax, steps.Created(pool, fleetSize+1))
		Expect(sim.History).To(HaveDisruptedNothing())
	},
}

func driftedFleet(variant, what string, needs []provider.Capability, deployments [][]workload.Option) framework.Spec {
	const maxNodes = 15
	return framework.Spec{
		ID: "integration-16", Variant: variant,
		Name:     "runs " + what + ", and replaces all their nodes when the template changes",
		Needs:    append(needs, provider.NamedSizes),
		MaxNodes: maxNodes, Takes: 4 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx, nodepool.Sizes(sim.Provider.Sizes.Medium))
			if slices.Contains(needs, provider.ThreeZones) {
				pool.Edit(ctx, nodepool.Allow(corev1.LabelTopologyZone, sim.Provider.Zones[:3]...))
			}
			for _, options := range deployments {
				sim.Deploy(ctx, pool, append([]workload.Option{workload.CPU("100m")}, options...)...)
			}
			awaitFleet(ctx, sim)
			old := pool.Machines()

			By("changing the template")
			pool.Drift(ctx)
			perNode := timing.DisruptionLoop + sim.Timeouts.Provision + sim.Timeouts.Terminate
			sim.AwaitGone(ctx, time.Duration(len(old))*perNode, old...)
			awaitFleet(ctx, sim)
			Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonDrifted, old...))
			Expect(pool.Claims().Current()).To(HaveEach(WithTransform(hashOf, Equal(hashOf(pool.Get())))))
		},
	}
}
