package storage

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func launchSpecs() []framework.Spec {
	return []framework.Spec{
		preBound("empty-class", "an empty storage class", ""),
		preBound("missing-class", "a storage class that does not exist", "sawhorse-no-such-class"),

		inZone("storage-02", "one-zone", "of the volume to which a pod's claim is bound", "", nil,
			func(ctx context.Context, sim *framework.Sandbox, wanted string) workload.Option {
				staticVolume(ctx, sim, data, "", wanted)
				return claimed(ctx, sim, claimOf("", volumeFor(sim, data)))
			}),
		inZone("storage-02", "second-term", "of a bound volume's second term if the first cannot be met", "v1.15.0", nil,
			func(ctx context.Context, sim *framework.Sandbox, wanted string) workload.Option {
				staticVolume(ctx, sim, data, "", placement.Unheard, wanted)
				return claimed(ctx, sim, claimOf("", volumeFor(sim, data)))
			}),

		inZone("storage-03", "static", "of the existing volume that a generic ephemeral volume names", "", nil,
			func(ctx context.Context, sim *framework.Sandbox, wanted string) workload.Option {
				const claim = "pod1-data0" // Kubernetes names it after the pod and its volume
				staticVolume(ctx, sim, claim, "", wanted)
				return ephemeral(claimOf("", volumeFor(sim, claim)))
			}),
		inZone("storage-03", "dynamic", "that the storage class of a generic ephemeral volume allows", "", needsDriver,
			func(ctx context.Context, sim *framework.Sandbox, wanted string) workload.Option {
				return ephemeral(claimOf(driverClass(ctx, sim, wanted), ""))
			}),

		anyZone,
		inZone("storage-04", "allowed-topologies", "that the storage class of a claim which waits for its pod allows", "", needsDriver,
			func(ctx context.Context, sim *framework.Sandbox, wanted string) workload.Option {
				return claimed(ctx, sim, claimOf(driverClass(ctx, sim, wanted), ""))
			}),
		inZone("storage-04", "second-term", "of a storage class's second term if the first cannot be met", "v1.15.0", needsDriver,
			func(ctx context.Context, sim *framework.Sandbox, wanted string) workload.Option {
				return claimed(ctx, sim, claimOf(driverClass(ctx, sim, placement.Unheard, wanted), ""))
			}),
	}
}

var needsDriver = []provider.Capability{provider.Volumes}

func preBound(variant, what, class string) framework.Spec {
	return framework.Spec{
		ID: "storage-01", Variant: variant,
		Name:  "launches a node for a pod whose claim has " + what + ", once the volume that it names exists",
		Since: "v1.7.0", MaxNodes: 1, Takes: 90 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			pod := sim.Pod(ctx, pool, claimed(ctx, sim, claimOf(class, volumeFor(sim, data))))
			placement.AwaitRefusal(ctx, sim, pod, volumeFor(sim, data), "not found")
			sim.Never(ctx, timing.SeveralPasses, steps.Created(pool, 1))

			By("making the volume")
			staticVolume(ctx, sim, data, class)
			placement.SoleNode(ctx, sim, pod)
		},
	}
}

// inZone runs a pod whose volume can be only in one zone.
func inZone(id, variant, which, since string, needs []provider.Capability, volume func(context.Context, *framework.Sandbox, string) workload.Option) framework.Spec {
	return framework.Spec{
		ID: id, Variant: variant,
		Name:  "launches a node in the zone " + which,
		Needs: append([]provider.Capability{provider.ThreeZones}, needs...),
		Since: since, MaxNodes: 1, Takes: time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			wanted := sim.Provider.Zones[2]
			pool := sim.NodePool(ctx)
			pod := sim.Pod(ctx, pool, volume(ctx, sim, wanted))
			placement.ExpectPinned(placement.SoleNode(ctx, sim, pod), zone, wanted)
		},
	}
}

var anyZone = framework.Spec{
	ID: "storage-04", Variant: "any-zone",
	Name:     "leaves the zone open for a claim that waits for its pod and whose storage class allows any",
	Needs:    []provider.Capability{provider.ThreeZones, provider.Volumes},
	MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		zones := sim.Provider.Zones[:3]
		pod := sim.Pod(ctx, sim.NodePool(ctx, nodepool.Allow(zone, zones...)), claimed(ctx, sim, claimOf(driverClass(ctx, sim), "")))
		node := placement.SoleNode(ctx, sim, pod)

		Expect(placement.Requirement(node, zone).Values).To(ConsistOf(zones))
		Expect(attachments(sim, node).Current()).To(HaveLen(1))
	},
}
