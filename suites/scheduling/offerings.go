package scheduling

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func offeringSpecs() []framework.Spec {
	return []framework.Spec{
		reservedFirst,
		reservedByID,
		reservationExhausted,
		shortage("instance-type", "instance type", provider.NamedSizes, instanceType, func(p provider.Provider) (fault.Offerings, string) {
			return fault.Offerings{InstanceTypes: []string{p.Sizes.Small}}, p.Sizes.Medium
		}),
		shortage("zone", "zone", provider.ThreeZones, zone, func(p provider.Provider) (fault.Offerings, string) {
			return fault.Offerings{Zones: p.Zones[:2]}, p.Zones[2]
		}),
		shortage("capacity-type", "capacity type", provider.Spot, capacityType, func(provider.Provider) (fault.Offerings, string) {
			return fault.Offerings{CapacityTypes: []string{karpv1.CapacityTypeSpot}}, karpv1.CapacityTypeOnDemand
		}),
		forgottenShortage,
	}
}

var needsReservations = []provider.Capability{provider.NamedSizes, provider.ThreeZones, provider.Reservations}

func reservation(sim *framework.Sandbox, size string, count int) provider.Reservation {
	return provider.Reservation{ID: sim.NewName("reservation"), InstanceType: size, Zone: sim.Provider.Zones[1], Count: count}
}

// reservedPool may launch any named size, from these reservations or on demand.
func reservedPool(ctx context.Context, sim *framework.Sandbox, reservations ...provider.Reservation) *framework.Pool {
	GinkgoHelper()
	class := sim.NewNodeClass(ctx, func(class *unstructured.Unstructured) { sim.Provider.Details.Reserve(class, reservations...) })
	return sim.NodePool(ctx, nodepool.Class(class), nodepool.Sizes(namedSizes(sim)...),
		nodepool.CapacityTypes(karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeReserved))
}

func expectReserved(sim *framework.Sandbox, node history.Machine, from provider.Reservation) {
	GinkgoHelper()
	placement.ExpectPinned(node, capacityType, karpv1.CapacityTypeReserved)
	placement.ExpectPinned(node, sim.Provider.Details.ReservationLabel, from.ID)
	Expect(node.Node().Labels).To(And(HaveKeyWithValue(instanceType, from.InstanceType), HaveKeyWithValue(zone, from.Zone)))
}

var reservedFirst = framework.Spec{
	ID: "scheduling-11", Variant: "available",
	Name:  "uses a reservation before a smaller instance type on demand",
	Needs: needsReservations,
	Since: "v1.6.0", MaxNodes: 1, Takes: 45 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		medium := reservation(sim, sim.Provider.Sizes.Medium, 1)
		expectReserved(sim, placement.SoleNode(ctx, sim, sim.Pod(ctx, reservedPool(ctx, sim, medium))), medium)
	},
}

var reservedByID = framework.Spec{
	ID: "scheduling-11", Variant: "by-id",
	Name:  "uses the reservation that pods select, and no other when that is full",
	Needs: needsReservations,
	Since: "v1.6.0", MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		small, medium := reservation(sim, sim.Provider.Sizes.Small, 1), reservation(sim, sim.Provider.Sizes.Medium, 1)
		pool := reservedPool(ctx, sim, small, medium)
		web := sim.Deploy(ctx, pool, workload.OnePerNode(), workload.Select(sim.Provider.Details.ReservationLabel, medium.ID))
		expectReserved(sim, placement.SoleNode(ctx, sim, web), medium)

		By("asking for a second node from it")
		web.Scale(ctx, 2)
		placement.AwaitRefusal(ctx, sim, web)
		sim.Never(ctx, timing.SeveralPasses, steps.Created(pool, 2))
	},
}

var reservationExhausted = framework.Spec{
	ID: "scheduling-11", Variant: "exhausted",
	Name:  "asks a reservation for no more nodes than it has, and launches the rest on demand",
	Needs: needsReservations,
	Since: "v1.6.0", MaxNodes: 3, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		two := reservation(sim, sim.Provider.Sizes.Small, 2)
		pool := reservedPool(ctx, sim, two)
		_, nodes := steps.Fill(ctx, sim, pool, 3)

		Expect(pool.EverLaunched()).To(Equal(nodes), "a NodeClaim that the cloud refused is one too many")
		expectReserved(sim, nodes[0], two)
		expectReserved(sim, nodes[1], two)
		Expect(nodes[2].Node().Labels).To(HaveKeyWithValue(capacityType, karpv1.CapacityTypeOnDemand))
	},
}

func expectRefusedByCloud(ctx context.Context, sim *framework.Sandbox, machine history.Machine) {
	GinkgoHelper()
	sim.AwaitGone(ctx, sim.Timeouts.Terminate, machine)
	Expect(machine.Launched()).NotTo(Happen())
	Eventually(ctx, machine.Events).Should(HaveEvent("InsufficientCapacityError"))
}

// shortage lets a pool choose between the values of a label that the cloud prefers but has run out of, and one other.
func shortage(variant, what string, need provider.Capability, key string, choose func(provider.Provider) (short fault.Offerings, other string)) framework.Spec {
	return framework.Spec{
		ID: "scheduling-16", Variant: variant,
		Name:     "turns to another " + what + " once the provider reports the first as unavailable",
		Needs:    []provider.Capability{need, provider.Injects(fault.InsufficientCapacity)},
		MaxNodes: 1, Takes: time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			short, other := choose(sim.Provider)
			pool := sim.NodePool(ctx, nodepool.Allow(key, slices.Concat(short.InstanceTypes, short.Zones, short.CapacityTypes, []string{other})...))
			sim.Inject(ctx, fault.Spec{Type: fault.InsufficientCapacity, Offerings: short, Remembered: true})

			node := sim.Pod(ctx, pool).AwaitReady(ctx)[0]
			Expect(pool.EverLaunched()).To(HaveLen(2))
			expectRefusedByCloud(ctx, sim, pool.EverLaunched()[0])
			Expect(node.Node().Labels).To(HaveKeyWithValue(key, other))
			if key != zone { // Karpenter leaves the zone to the provider
				placement.ExpectPinned(node, key, other)
			}
		},
	}
}

var forgottenShortage = framework.Spec{
	ID: "scheduling-16", Variant: "not-remembered",
	Name:  "asks again for what the cloud refused unless the provider remembers it, and tells the pod of the shortage",
	Needs: []provider.Capability{provider.NamedSizes, provider.Injects(fault.InsufficientCapacity)},
	Since: "v1.15.0", MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const refusals = 2
		pool := sim.NodePool(ctx, nodepool.Sizes(namedSizes(sim)...))
		sim.Inject(ctx, fault.Spec{Type: fault.InsufficientCapacity, Count: refusals})
		pod := sim.Pod(ctx, pool)
		pod.AwaitReady(ctx)

		attempts := pool.EverLaunched()
		Expect(attempts).To(HaveLen(refusals + 1))
		for i, attempt := range attempts {
			Expect(placement.Requirement(attempt, instanceType).Values).To(ConsistOf(namedSizes(sim)))
			if i < refusals {
				expectRefusedByCloud(ctx, sim, attempt)
			}
		}
		Expect(pod.Events()).To(HaveEvent("InsufficientCapacityError", attempts[0].Name))
	},
}
