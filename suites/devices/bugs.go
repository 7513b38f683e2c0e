package devices

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// bugSpecs show bugs in Karpenter. Each has a control, which differs only in what sets the bug off.
func bugSpecs() []framework.Spec {
	return []framework.Spec{sameNames, networkDriver, capacityAsFilter, sharedClaimElsewhere, twoShares, secondCard, sharedClaimMoves, podsZone, oneDeviceTwice}
}

// known returns a spec whose control must end as it states, and whose other row would but for the bug.
// The bug may cost one more node.
func known(id, name string, bug framework.KnownBug, control, buggy row) framework.Spec {
	spec := table(id, name, control, buggy)
	spec.KnownBug = &bug
	spec.MaxNodes++
	spec.Body = func(ctx SpecContext, sim *framework.Sandbox) {
		trials := play(ctx, sim, []row{control, buggy})
		expectAsStated(ctx, sim, trials[0])
		sim.ExpectFixed(func(g Gomega) {
			g.Eventually(ctx, trials[1].differences).Within(timing.SeveralPasses).Should(BeEmpty())
		})
	}
	return spec
}

var sameNames = known("devices-20", "tells apart the devices of two instance types that have the same name",
	framework.KnownBug{
		Problem: "Where instance types give different devices the same name, such as gpu-0, a selector's verdict on the first holds for all. " +
			"A pod gets a node without its device, or none at all.",
		Cause: "deviceMatchesRequest in dynamicresources/allocator.go is keyed by driver, pool and device, and restoreState keeps it from one instance type to the next",
	},
	row{name: "different names", layout: layout{small: has(a), medium: has(b)}, arriving: pods(wants(one.of("b"))), launches: launches("medium")},
	row{name: "the same name", layout: layout{small: has(a), medium: has(b), sameNames: true}, arriving: pods(wants(one.of("b"))), launches: launches("medium")},
)

var networkDriver = known("devices-21", "initializes a node that was launched for a device on the network",
	framework.KnownBug{
		Problem: "A node that was launched for a pod with a device on the network never initializes, so it is never consolidated or drifted.",
		Cause: "draDriversForNodeClaim in provisioning/scheduling/dra.go lists the drivers of all allocated devices, " +
			"and initialization.go then waits for a pool of each that is local to the node",
	},
	row{name: "a driver that has a device on each node too", layout: network(has(a).in()), arriving: pods(wants(one)), launches: launches(anySize)},
	row{name: "one that has not", layout: layout{network: everywhere(has(a)), noAgent: true}, arriving: pods(wants(one)), launches: launches(anySize)},
)

var capacityAsFilter = known("devices-22", "passes over a device that cannot be shared and has less capacity than a pod requests",
	framework.KnownBug{
		Problem: "A request for capacity is ignored for a device that cannot be shared. The pod gets a node whose device is too small, and stays pending.",
		Cause:   "tryDevice in dynamicresources/allocator.go calls checkCapacity only for a device that allows multiple allocations",
	},
	row{name: "devices that can be shared", layout: needing(20), arriving: pods(wants(memory(20))), launches: launches("medium")},
	row{
		name: "devices that cannot", layout: layout{small: has(plain.holding("memory", 19)), medium: has(plain.holding("memory", 20))},
		arriving: pods(wants(memory(20))), launches: launches("medium"),
	},
)

var sharedClaimElsewhere = known("devices-23", "launches no node for a pod that shares a claim which is tied to a full node",
	framework.KnownBug{
		Problem: "A pod that shares a claim with the pods of a full node gets a new node, where the scheduler cannot put it.",
		Cause:   "nodeSelectorsToRequirements in dynamicresources/types.go reads only matchExpressions, and an allocation names its node in matchFields",
	},
	row{
		name: "a claim that is tied to another zone", layout: network(has(a).in(zoneA)), running: pods(wants(one).shared().big()),
		arriving: pods(wants(one).shared().big().in(zoneB)), refused: 1, because: otherZone,
	},
	row{
		name: "one that is tied to a node", layout: layout{large: has(a)}, running: pods(wants(one).shared().big()),
		arriving: pods(wants(one).shared().big()), refused: 1, because: "incompatible",
	},
)

var twoShares = known("devices-24", "adds up the shares that one claim has of one device",
	framework.KnownBug{
		Problem: "Of two shares that one claim has of a device, only the last is counted. A pod waits for capacity that is not there, and gets no node.",
		Cause:   "reconcileClaim in deviceallocation/controller.go overwrites the contribution of a device for each result of the allocation",
	},
	row{
		name: "two claims", layout: layout{small: has(sharedMemory(20))}, running: pods(wants(memory(10)).and(memory(10))),
		arriving: pods(wants(memory(10))), launches: launches("small"),
	},
	row{
		name: "one claim", layout: layout{small: has(sharedMemory(20))}, running: pods(wants(memory(10), memory(10))),
		arriving: pods(wants(memory(10))), launches: launches("small"),
	},
)

// twoCards has a partition of each of two cards, which have that much memory.
func twoCards(memory int64) layout {
	return network(has(partition("left", 10), partition("right", 10)).onCard("left", memory).onCard("right", memory).in())
}

var secondCard = known("devices-25", "goes on to a second card when a claim has used up the counters of the first",
	framework.KnownBug{
		Problem: "A claim for two published devices is refused if the first uses up a counter, though the second draws on another counter set.",
		Cause:   "poolCountersExhausted in dynamicresources/partitionable_devices.go rules out the whole pool when any one counter is used up",
	},
	row{name: "cards with memory to spare", layout: twoCards(11), arriving: pods(wants(count(2))), launches: launches(anySize)},
	row{name: "cards with just enough", layout: twoCards(10), arriving: pods(wants(count(2))), launches: launches(anySize)},
)

var sharedClaimMoves = framework.Spec{
	ID:       "devices-26",
	Name:     "replaces a drifted node whose pods share a claim",
	MaxNodes: 4, Takes: 4 * time.Minute, Disruptive: true,
	KnownBug: &framework.KnownBug{
		Problem: "Karpenter panics whenever it simulates moving two pods that share a claim, and disrupts nothing that it would have come to later.",
		Cause: "ClassifyClaims in dynamicresources/allocator.go allocates a claim of departing pods again for each of them, " +
			"before it looks whether this pass has done so, and Commit panics at the second",
	},
	Breaks: map[string]string{"no-crash": "the bug is a panic"},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		drift := func(replicas int) *site {
			s := layout{small: plain.times(2)}.ready(ctx, sim)
			shared := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: s.Name}, Spec: claim{requests: []request{one}}.spec(s.Name)}
			sim.Create(ctx, shared)
			web := sim.Deploy(ctx, s.Pool, workload.Replicas(replicas), withClaim(corev1.PodResourceClaim{Name: "shared", ResourceClaimName: &shared.Name}))
			Expect(web.AwaitReady(ctx)).To(HaveLen(1))
			s.Drift(ctx)
			sim.Await(ctx, s.EverLaunched()[0].Drifted, sim.Timeouts.React)
			return s
		}

		By("drifting a node where one pod has the claim")
		control := drift(1)
		sim.AwaitGone(ctx, timing.SeveralLoops+sim.Timeouts.Provision, control.EverLaunched()[0])

		By("drifting a node where two pods have it")
		s := drift(2)
		sim.ExpectFixed(func(g Gomega) {
			g.Eventually(ctx, steps.Created(s.Pool, 2)).Within(timing.SeveralLoops).Should(Happen())
		})
	},
}

var podsZone = known("devices-27", "chooses among the devices on the network those that reach the zone which a pod selects",
	framework.KnownBug{
		Problem: "A pod that selects a zone is refused if the first device that suits its claim is in another, though its own zone has one.",
		Cause:   "tryVolumeAlternative in provisioning/scheduling/nodeclaim.go gives the allocator the NodeClaim's requirements without the pod's",
	},
	row{
		name: "a zone that the pool selects", layout: layout{zone: zoneB, network: []slice{has(a).in(zoneA), has(b).in(zoneB)}},
		arriving: pods(wants(firstOf(one.of("a"), one.of("b")))), launches: launches(anySize + " in B"),
	},
	row{
		name: "one that the pod selects", layout: network(has(a).in(zoneA), has(b).in(zoneB)),
		arriving: pods(wants(firstOf(one.of("a"), one.of("b"))).in(zoneB)), launches: launches(anySize + " in B"),
	},
)

var oneDeviceTwice = known("devices-31", "gives a request for two devices two different ones, even if they can be shared",
	framework.KnownBug{
		Problem: "A request for several devices is given several shares of one. The pod gets a node with too few devices, and stays pending.",
		Cause:   "dfsExactCount in dynamicresources/allocator.go begins at the first device for each slot, and tryDevice asks only whether a shared one has capacity left",
	},
	row{
		name: "a device with room for one share", layout: layout{small: has(sharedMemory(19)), medium: sharedMemory(10).times(2)},
		arriving: pods(wants(count(2).using("memory", 10))), launches: launches("medium"),
	},
	row{
		name: "one with room for two", layout: layout{small: has(sharedMemory(20)), medium: sharedMemory(10).times(2)},
		arriving: pods(wants(count(2).using("memory", 10))), launches: launches("medium"),
	},
)
