package consolidation

import (
	"math"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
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

func deletionSpecs() []framework.Spec {
	return []framework.Spec{
		shrunk(karpv1.CapacityTypeOnDemand, needsSizes, framework.Smoke),
		shrunk(karpv1.CapacityTypeSpot, needsSpot),
		onlyWhenEmpty,
		balancedDeletion,
	}
}

const balanced = karpv1.ConsolidationPolicyBalanced

func policy(policy karpv1.ConsolidationPolicy) nodepool.Option {
	return func(pool *karpv1.NodePool) { pool.Spec.Disruption.ConsolidationPolicy = policy }
}

func shrunk(capacityType string, needs []provider.Capability, labels ...string) framework.Spec {
	return framework.Spec{
		ID: "consolidation-05", Variant: capacityType, Labels: labels,
		Name:  "deletes surplus " + capacityType + " nodes in one action, and keeps the one that is dearest to disrupt",
		Needs: needs, MaxNodes: 4, Takes: 2 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := surplus.Pool(ctx, sim, nodepool.CapacityTypes(capacityType))
			layout := surplus.Scatter(ctx, sim, pool, 4)
			dearest := layout.Nodes[1]
			sim.Annotate(ctx, dearest.Pods().Current()[0], corev1.PodDeletionCost, strconv.Itoa(math.MaxInt32))

			removed := lo.Without(layout.Nodes, dearest)
			surplus.ExpectRemoved(ctx, sim, surplus.Release(ctx, sim, pool), underutilized, removed...)
			awaitSurvivor(ctx, sim, pool, layout, 0)
			for _, node := range removed {
				Expect(node.Touched()).To(BeDue(steps.Touched(removed...)(), 0, sim.Timeouts.React))
				Expect(node.Pods().Ever()).To(ContainElement(Satisfy(history.Evicted)))
			}
		},
	}
}

var onlyWhenEmpty = framework.Spec{
	ID: "consolidation-05", Variant: "when-empty",
	Name:  "keeps underused nodes under the policy WhenEmpty",
	Since: "v1.14.0", Needs: needsSizes, MaxNodes: 2, Takes: 2*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim, nodepool.RemoveEmpty(0))
		layout := surplus.Scatter(ctx, sim, pool, 2)

		surplus.Allow(ctx, sim, pool, "100%")
		surplus.ExpectKept(ctx, sim, layout.Nodes[0], "WhenEmpty")

		By("changing the policy")
		sim.AwaitDue(ctx, steps.Touched(layout.Nodes...), steps.Unblock(ctx, sim, pool, nodepool.Consolidate(0)), timing.Validation, timing.DisruptionLoop)
		awaitSurvivor(ctx, sim, pool, layout, 0)
	},
}

// Disrupting a node costs 1, and 1 for each pod. Beside two nodes of one pod, deleting the third saves 1/3 of the
// price. With 8 pods it disrupts 9/13, a score of 0.48, and with 6 pods 7/11, a score of 0.52.
var balancedDeletion = framework.Spec{
	ID: "consolidation-05", Variant: "balanced",
	Name:  "deletes a node under the policy Balanced only once the share saved is half the share disrupted",
	Since: "v1.14.0", Needs: needsZones, MaxNodes: 3, Takes: 2*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		zones := sim.Provider.Zones
		pool := surplus.Pool(ctx, sim, policy(balanced), nodepool.Allow(corev1.LabelTopologyZone, zones[0]))
		crowd := sim.Deploy(ctx, pool, workload.Replicas(8), workload.CPU("100m"))
		crowded := crowd.AwaitReady(ctx)[0]
		pool.Edit(ctx, nodepool.Allow(corev1.LabelTopologyZone, zones[0], zones[1]))
		others := sim.Deploy(ctx, pool, workload.Replicas(2), workload.CPU("1250m"), workload.Select(corev1.LabelTopologyZone, zones[1])).AwaitReady(ctx)
		Expect(pool.Machines()).To(HaveLen(3))

		surplus.Allow(ctx, sim, pool, "100%")
		sim.Never(ctx, decision+sim.Timeouts.React, crowded.Touched)

		By("taking two pods off the node")
		surplus.ExpectRemoved(ctx, sim, crowd.Scale(ctx, 6), underutilized, crowded)
		Expect(crowded.Events()).To(HaveEvent("ConsolidationApproved", "score 0.52 >= threshold 0.50"))
		Expect(others).To(ContainElements(crowd.AwaitReady(ctx)))
	},
}
