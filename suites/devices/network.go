package devices

import (
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// networkSpecs are about devices that belong to no node, and that are published before there is one.
func networkSpecs() []framework.Spec {
	unsound := unsoundPools
	unsound.Disruptive = true // Such a pool stops everybody's requests for all devices.
	return []framework.Spec{reach, contention, release, unsound}
}

func network(slices ...slice) layout { return layout{network: slices} }

// otherZone is what Karpenter says of a pod whose devices are out of the reach of the zone that it selects.
const otherZone = "incompatible dynamic resource requirements, key topology.kubernetes.io/zone"

var reach = table("devices-09", "launches a pod's node in a zone that reaches its devices on the network",
	row{name: "everywhere", layout: network(has(a).in()), arriving: pods(wants(one)), launches: launches(anySize)},
	row{name: "two zones", layout: network(has(a).in(zoneB, zoneC)), arriving: pods(wants(one)), launches: launches(anySize + " in B, C")},
	row{name: "the selected one", layout: network(has(a).in(zoneA), has(b).in(zoneB)), arriving: pods(wants(one.of("b"))), launches: launches(anySize + " in B")},
	row{
		name: "the pool's zone", layout: layout{zone: zoneC, network: []slice{has(a).in(zoneA), has(a).in(zoneC)}},
		arriving: pods(wants(one)), launches: launches(anySize + " in C"),
	},
	row{name: "not the pool's zone", layout: layout{zone: zoneC, network: []slice{has(a).in(zoneB)}}, arriving: pods(wants(one)), refused: 1},
	row{name: "not the pod's zone", layout: network(has(a).in(zoneB)), arriving: pods(wants(one).in(zoneC)), refused: 1, because: otherZone},
	row{
		name: "the zone that two have in common", layout: network(has(a).in(zoneA, zoneC), has(b).in(zoneB, zoneC)),
		arriving: pods(wants(one.of("a")).and(one.of("b"))), launches: launches(anySize + " in C"),
	},
	row{name: "no zone in common", layout: network(has(a).in(zoneA), has(b).in(zoneB)), arriving: pods(wants(all)), refused: 1},
	row{
		name: "a first zone that must be taken back", layout: network(has(a).in(zoneA), has(a, a).in(zoneB)),
		arriving: pods(wants(count(2)).matching(modelAttribute)), launches: launches(anySize + " in B"),
	},
	row{
		name: "two pods in two zones", layout: network(has(a).in(zoneB), has(b).in(zoneC)),
		arriving: pods(wants(one.of("a")), wants(one.of("b"))), launches: launches(anySize+" in B", anySize+" in C"),
	},
	row{
		name: "a device of the node as well", layout: layout{medium: has(a), network: []slice{has(b).in(zoneB)}},
		arriving: pods(wants(count(2))), launches: launches("medium in B"),
	},
	row{
		name: "all of both kinds", layout: layout{medium: has(a), network: everywhere(has(b))},
		arriving: pods(wants(all)), launches: launches(anySize),
	},
	row{
		name: "pods that share a claim", layout: network(has(a).in(zoneB)),
		arriving: wants(one).shared().big().times(2), launches: launches("large in B", "large in B"),
	},
	row{
		name: "one of them in another zone", layout: network(has(a).in(zoneB)),
		arriving: pods(wants(one).shared(), wants(one).shared().in(zoneC)), launches: launches(anySize + " in B"),
		refused: 1, because: otherZone,
	},
	row{
		name: "a claim that is in use", layout: network(has(a).in(zoneB)), running: pods(wants(one).shared()),
		arriving: pods(wants(one).shared().big()), launches: launches("large in B"),
	},
	row{
		name: "one that is in use in another zone", layout: network(has(a).in(zoneB), has(b).in(zoneC)), running: pods(wants(one.of("a")).shared()),
		arriving: pods(wants(one.of("a")).shared().in(zoneC)), refused: 1, because: otherZone,
	},
)

// thirds has three partitions, of which a card has room for two.
var thirds = partition("card", 10).times(3).onCard("card", 29)

var contention = crowdedTable("devices-10", "launches no more nodes than there are devices on the network for their pods",
	row{name: "whole devices", layout: network(plain.times(2).in()), arriving: wants(one).big().times(3), launches: launches("large", "large"), refused: 1},
	row{name: "on one node", layout: network(plain.times(2).in()), arriving: wants(one).times(3), launches: launches(anySize), refused: 1},
	row{name: "a device in use", layout: network(has(plain).in()), running: pods(wants(one)), arriving: pods(wants(one).big()), refused: 1},
	row{name: "capacity", layout: network(has(sharedMemory(29)).in()), arriving: wants(memory(10)).big().times(3), launches: launches("large", "large"), refused: 1},
	row{
		name: "capacity that one node's pods add up", layout: network(has(sharedMemory(40)).in()),
		arriving: pods(wants(memory(10)).in(zoneA), wants(memory(10)).in(zoneA), wants(memory(20)).in(zoneB), wants(memory(1)).in(zoneC)),
		launches: launches(anySize+" in A", anySize+" in B"), refused: 1,
	},
	row{
		name: "capacity in use", layout: network(has(sharedMemory(39)).in()), running: wants(memory(10)).times(2),
		arriving: wants(memory(10)).big().times(2), launches: launches("large"), refused: 1,
	},
	row{name: "capacity for two requests", layout: network(has(sharedMemory(19)).in()), arriving: pods(wants(memory(10), memory(10))), refused: 1},
	row{name: "counters", layout: network(thirds.in()), arriving: wants(one).big().times(3), launches: launches("large", "large"), refused: 1},
	row{
		name: "counters that one node's pods add up", layout: network(partition("card", 10).times(4).onCard("card", 30).in()),
		arriving: pods(wants(one).in(zoneA), wants(one).in(zoneA), wants(one).in(zoneB), wants(one).in(zoneC)),
		launches: launches(anySize+" in A", anySize+" in B"), refused: 1,
	},
	row{name: "counters for all", layout: network(thirds.in()), arriving: pods(wants(all)), refused: 1},
	row{name: "counters in use", layout: network(thirds.in()), running: pods(wants(one)), arriving: wants(one).big().times(2), launches: launches("large"), refused: 1},
	row{
		name:    "counters in use in another zone",
		layout:  network(has(a.taking("card", counters{"memory": 10})).onCard("card", 19).in(zoneA), has(b.taking("card", counters{"memory": 10})).in(zoneB)),
		running: pods(wants(one.of("a"))), arriving: pods(wants(one.of("b"))), refused: 1,
	},
)

// released is a row in which a pod would take a device of the network on a small node, and has its own on a larger one.
// A second pod rules out the small size, and so frees that device for a third.
func released(name string, onNetwork hardware, wanted request) row {
	first, second := wants(firstOf(one.of("a"), wanted)).in(zoneA), wants(firstOf(one.of("a"), one.of("c"))).in(zoneA)
	first.milliCPU, second.milliCPU = 1500, 1500
	return row{
		name: name, layout: layout{small: has(c), medium: has(a, a), large: has(a, a), network: everywhere(onNetwork)},
		arriving: pods(first, second, wants(wanted).in(zoneB)), launches: launches("medium, large in A", anySize+" in B"),
	}
}

var release = table("devices-11", "frees a device on the network for other pods once the instance types that would have needed it are ruled out",
	released("a whole device", has(b), one.of("b")),
	released("capacity", has(b.shared().holding("memory", 10)), memory(10).of("b")),
	released("counters", b.taking("card", counters{"memory": 10}).times(2).onCard("card", 10), one.of("b")),
	row{
		name: "a size that the pod itself rules out", layout: layout{large: has(a), network: []slice{has(b).in()}},
		arriving: pods(wants(firstOf(one.of("a"), one.of("b"))).big(), wants(one.of("b")).big()), launches: launches("large", "large"),
	},
)

var twin = gpu{Device: resourcev1.Device{Name: "twin"}}

var unsoundPools = table("devices-12", "counts only on the devices of a pool that is whole, valid and of the latest generation",
	row{name: "a slice is missing", layout: network(slice{hardware: has(a), missing: 1}), arriving: pods(wants(one)), refused: 1},
	row{
		name: "an old generation first", layout: network(slice{hardware: has(a), generation: 1}, slice{hardware: has(b), generation: 2}),
		arriving: pods(wants(one.of("a")).big(), wants(one.of("b"))), launches: launches(anySize), refused: 1,
	},
	row{
		name: "an old generation last", layout: network(slice{hardware: has(b), generation: 2}, slice{hardware: has(a), generation: 1}),
		arriving: pods(wants(one.of("a")).big(), wants(one.of("b"))), launches: launches(anySize), refused: 1,
	},
	row{name: "two devices of one name", layout: network(has(twin).in(zoneB), has(twin).in(zoneB)), arriving: pods(wants(one)), refused: 1},
	row{
		name: "two cards of one name", layout: network(has(partition("card", 1)).onCard("card", 9).in(zoneB), has(plain).onCard("card", 9).in(zoneB)),
		arriving: pods(wants(one)), refused: 1,
	},
	row{name: "a partition of no card", layout: network(has(plain, partition("card", 1)).in(zoneB)), arriving: pods(wants(one)), refused: 1},
	row{
		name: "a counter that its card lacks", layout: network(has(plain, partition("card", 1)).on("card", counters{"cores": 9}).in(zoneB)),
		arriving: pods(wants(one)), refused: 1,
	},
	row{name: "all devices, beside such pools", layout: ladder, arriving: pods(wants(all)), refused: 1, because: "pool " + driver},
)
