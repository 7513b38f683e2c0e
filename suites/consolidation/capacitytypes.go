package consolidation

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// spotChoice is how many cheaper instance types it takes to replace one spot node with another.
const spotChoice = 15

const spotGate = "SpotToSpotConsolidation"

var (
	spotToSpot        = provider.Settings{FeatureGates: map[string]bool{spotGate: true}}
	needsReservations = []provider.Capability{provider.NamedSizes, provider.Reservations}
)

func capacityTypeSpecs() []framework.Spec {
	return []framework.Spec{
		spotWithoutGate,
		spotEdge,
		merged("consolidation-07", karpv1.CapacityTypeSpot, needsSpot, spotToSpot),
		toSpot,
		toReservation,
		toCheaperReservation,
		spotUnavailable,
	}
}

func capacityType(machine history.Machine) string {
	return machine.Claim().Labels[karpv1.CapacityTypeLabelKey]
}

// oversizedSpot returns a large spot node with a tiny pod, in a pool that now allows those sizes or, with none, all.
func oversizedSpot(ctx context.Context, sim *framework.Sandbox, sizes ...string) (*framework.Pool, *framework.Workload, history.Machine) {
	GinkgoHelper()
	pool := surplus.Pool(ctx, sim, nodepool.CapacityTypes(karpv1.CapacityTypeSpot))
	web, nodes := surplus.Oversized(ctx, sim, pool, 1)
	pool.Edit(ctx, nodepool.Sizes(sizes...))
	return pool, web, nodes[0]
}

var spotWithoutGate = framework.Spec{
	ID: "consolidation-07", Variant: "gate-off",
	Name:  "keeps an oversized spot node until " + spotGate + " is on",
	Needs: append(slices.Clone(needsSpot), provider.Restarts), Disruptive: true,
	MaxNodes: 2, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, web, node := oversizedSpot(ctx, sim)
		surplus.Allow(ctx, sim, pool, "100%")
		surplus.ExpectKept(ctx, sim, node, spotGate+" is disabled")

		By("turning the gate on")
		sim.KillController(ctx)
		started := sim.StartController(ctx, func(settings *provider.Settings) { settings.FeatureGates[spotGate] = true })
		Expect(capacityType(surplus.ExpectReplaced(ctx, sim, started, web, node))).To(Equal(karpv1.CapacityTypeSpot))
	},
}

var spotEdge = framework.Spec{
	ID: "consolidation-07", Variant: "fifteen-types",
	Name:  "replaces a spot node given 15 cheaper types and not given 14, and asks for no more than 15",
	Needs: needsSpot, Settings: spotToSpot, MaxNodes: 3, Takes: 4 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		By("allowing every size, which also tells which are the cheapest")
		first, web, node := oversizedSpot(ctx, sim)
		cheapest := requested(surplus.ExpectReplaced(ctx, sim, surplus.Allow(ctx, sim, first, "100%"), web, node), corev1.LabelInstanceTypeStable)
		Expect(cheapest).To(HaveLen(spotChoice))
		first.Edit(ctx, nodepool.Budget("0"))

		By("allowing 14 of them in another pool")
		sizes := append([]string{sim.Provider.Sizes.Large}, cheapest...)
		pool, _, node := oversizedSpot(ctx, sim, sizes[:spotChoice]...)
		surplus.Allow(ctx, sim, pool, "100%")
		surplus.ExpectKept(ctx, sim, node, "requires 15 cheaper", "got 14")

		By("allowing the 15th")
		sim.AwaitDue(ctx, node.Touched, steps.Unblock(ctx, sim, pool, nodepool.Sizes(sizes...)), timing.Validation, timing.DisruptionLoop)
		Expect(requested(pool.Nth(ctx, 2, sim.Timeouts.React), corev1.LabelInstanceTypeStable)).To(ConsistOf(cheapest))
		Eventually(ctx, node.DisruptionReasons).Should(ConsistOf(underutilized))
	},
}

// onDemandNode returns a small on-demand node with a pod, in a pool that now allows another capacity type too.
func onDemandNode(ctx context.Context, sim *framework.Sandbox, alternative string) (*framework.Pool, *framework.Workload, history.Machine) {
	GinkgoHelper()
	pool := surplus.Pool(ctx, sim)
	web, nodes := steps.Fill(ctx, sim, pool, 1)
	pool.Edit(ctx, nodepool.CapacityTypes(karpv1.CapacityTypeOnDemand, alternative))
	return pool, web, nodes[0]
}

var toSpot = framework.Spec{
	ID:    "consolidation-08",
	Name:  "asks for spot alone when it replaces an on-demand node for the price of spot",
	Needs: needsSpot, MaxNodes: 2, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, web, node := onDemandNode(ctx, sim, karpv1.CapacityTypeSpot)

		replacement := surplus.ExpectReplaced(ctx, sim, surplus.Allow(ctx, sim, pool, "100%"), web, node)
		Expect(requested(replacement, karpv1.CapacityTypeLabelKey)).To(ConsistOf(karpv1.CapacityTypeSpot))
		Expect(capacityType(replacement)).To(Equal(karpv1.CapacityTypeSpot))
	},
}

// reserve makes the sandbox's NodeClass offer one reserved instance of each size.
func reserve(ctx context.Context, sim *framework.Sandbox, sizes ...string) {
	GinkgoHelper()
	reservations := lo.Map(sizes, func(size string, _ int) provider.Reservation {
		return provider.Reservation{ID: sim.NewName("reservation"), InstanceType: size, Zone: sim.Provider.Zones[0], Count: 1}
	})
	framework.Edit(ctx, sim, sim.NodeClass(ctx), func(class *unstructured.Unstructured) { sim.Provider.Details.Reserve(class, reservations...) })
}

var toReservation = framework.Spec{
	ID: "consolidation-09", Variant: "from-on-demand",
	Name:  "moves a pod into a new reservation when it next looks at the unchanged cluster, after 5 minutes",
	Since: "v1.6.0", Needs: needsReservations, MaxNodes: 2, Takes: 7 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, web, node := onDemandNode(ctx, sim, karpv1.CapacityTypeReserved)
		lastChange := surplus.Allow(ctx, sim, pool, "100%")
		surplus.ExpectKept(ctx, sim, node, "cheaper node")

		By("making a reservation, of which Karpenter is not told")
		reserve(ctx, sim, sim.Provider.Sizes.Small)
		sim.AwaitDue(ctx, node.Touched, lastChange, retry+timing.Validation, timing.DisruptionLoop)

		retried := history.Exactly("the retry was due", lastChange.Earliest.Add(retry))
		Expect(capacityType(surplus.ExpectReplaced(ctx, sim, retried, web, node))).To(Equal(karpv1.CapacityTypeReserved))
	},
}

var toCheaperReservation = framework.Spec{
	ID: "consolidation-09", Variant: "from-reserved",
	Name:  "moves a pod from a large reservation into a small one",
	Since: "v1.6.0", Needs: needsReservations, MaxNodes: 2, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		reserve(ctx, sim, sim.Provider.Sizes.Small, sim.Provider.Sizes.Large)
		pool := surplus.Pool(ctx, sim, nodepool.CapacityTypes(karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeReserved))
		web, nodes := surplus.Oversized(ctx, sim, pool, 1)
		Expect(capacityType(nodes[0])).To(Equal(karpv1.CapacityTypeReserved))

		replacement := surplus.ExpectReplaced(ctx, sim, surplus.Allow(ctx, sim, pool, "100%"), web, nodes...)
		Expect(capacityType(replacement)).To(Equal(karpv1.CapacityTypeReserved))
		Expect(steps.Size(replacement)).To(Equal(sim.Provider.Sizes.Small))
	},
}

var spotUnavailable = framework.Spec{
	ID:    "consolidation-13",
	Name:  "keeps the on-demand node, untainted, when its spot replacement finds no capacity",
	Needs: append(slices.Clone(needsSpot), provider.Injects(fault.InsufficientCapacity)), MaxNodes: 3, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, web, node := onDemandNode(ctx, sim, karpv1.CapacityTypeSpot)
		shortage := sim.Inject(ctx, fault.Spec{
			Type: fault.InsufficientCapacity, Offerings: fault.Offerings{CapacityTypes: []string{karpv1.CapacityTypeSpot}},
		})

		sim.AwaitDue(ctx, node.Tainted, surplus.Allow(ctx, sim, pool, "100%"), timing.Validation, timing.DisruptionLoop)
		refused := pool.Nth(ctx, 2, sim.Timeouts.React)
		sim.AwaitDue(ctx, node.Untainted, sim.Await(ctx, refused.Gone, sim.Timeouts.Terminate), 0, timing.ReplacementPoll)
		Eventually(ctx, refused.Events).Should(HaveEvent("InsufficientCapacityError"))

		By("watching it try again")
		sim.Never(ctx, 2*decision, node.Deleted)
		Expect(len(shortage.Hits())).To(BeNumerically(">", 1), "refused launches")
		Expect(lo.Filter(pool.EverLaunched(), func(m history.Machine, _ int) bool { return m.Launched().Happened() })).To(ConsistOf(node))

		By("ending the shortage")
		shortage.Lift(ctx)
		sim.AwaitGone(ctx, decision+sim.Timeouts.Provision+sim.Timeouts.Terminate, node)
		Expect(web.AwaitReady(ctx)).To(ConsistOf(WithTransform(capacityType, Equal(karpv1.CapacityTypeSpot))))
	},
}
