package devices

import (
	"fmt"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// drawnSpecs are tables that nobody wrote: devices and claims in random combinations, with Kubernetes' own allocator
// for the answers. The draws steer clear of the known bugs.
func drawnSpecs() []framework.Spec {
	return []framework.Spec{
		drawn("whole", "whole devices", dice.wholeDevices),
		drawn("capacity", "devices that can be shared", dice.sharedDevices),
		drawn("counters", "partitions", dice.partitions),
	}
}

const drawnID = "devices-30"

// drawn has a seed of its own, and not the run's, so that it is the same table in every run.
func drawn(variant, about string, draw func(dice) hardware) framework.Spec {
	const size, mostPods = 10, 3
	spec := table(drawnID, "serves random claims for "+about+" wherever Kubernetes' allocator can, and nowhere else")
	spec.Variant, spec.MaxNodes = variant, size*mostPods
	spec.Body = func(ctx SpecContext, sim *framework.Sandbox) {
		d := dice{rand.New(rand.NewPCG(1, 1))} //nolint:gosec // must be repeatable
		var rows []row
		for len(rows) < size {
			// Most draws can be served nowhere, which tells less.
			if r := d.row(func() hardware { return draw(d) }, mostPods).answered(ctx); len(r.launches) > 0 || len(rows)%5 == 0 {
				r.name = fmt.Sprint("row ", len(rows)+1)
				rows = append(rows, r)
			}
		}
		expectAsStated(ctx, sim, play(ctx, sim, rows)...)
	}
	return spec
}

type dice struct{ *rand.Rand }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// row has pods that are all alike, so that the order in which they are placed makes no difference.
func (d dice) row(devices func() hardware, mostPods int) (r row) {
	first := devices()
	shared := first.gpus[0].AllowMultipleAllocations != nil
	wanted, copies := d.pod(shared), 1+d.IntN(mostPods)
	if shared && copies > 1 { // or the bug of devices-24 would lose a share
		wanted = wants(d.request(shared, one))
	}
	switch d.IntN(4) {
	case 0:
		r.layout = network(first.in())
	case 1: // Karpenter and the scheduler may prefer different kinds, which changes what is left for a second pod.
		first.cards, first.gpus = nil, lo.Map(first.gpus, func(g gpu, _ int) gpu { g.ConsumesCounters = nil; return g })
		r.layout, copies = layout{zone: zoneB, medium: devices(), network: []slice{first.in(zoneA), devices().in(zoneA, zoneB)}}, 1
	default:
		r.layout = layout{small: first, medium: devices(), large: devices()}
	}
	r.arriving = wanted.times(copies)
	return r
}

func (d dice) gpus(most int, finish func(gpu) gpu) hardware {
	return has(lo.Times(1+d.IntN(most), func(int) gpu { return finish(oneOf(d, a, a, b).with("numa", number(d.Int64N(2)))) })...)
}

func (d dice) wholeDevices() hardware { return d.gpus(6, func(g gpu) gpu { return g }) }

func (d dice) sharedDevices() hardware {
	return d.gpus(3, func(g gpu) gpu {
		return g.shared().holding("memory", 9+d.Int64N(8), oneOf(d, nil, nil, byDefault, inRange, inSteps, listed))
	})
}

// partitions take even amounts of odd ones. A counter that reached 0 would set off the bug of devices-25.
func (d dice) partitions() hardware {
	h := d.gpus(6, func(g gpu) gpu {
		return g.taking(oneOf(d, "left", "right"), counters{"memory": 2 * (1 + d.Int64N(3)), "cores": 2})
	})
	for _, card := range []string{"left", "right"} {
		h = h.on(card, counters{"memory": 5 + 2*d.Int64N(4), "cores": 3 + 2*d.Int64N(3)})
	}
	return h
}

func (d dice) pod(shared bool) (p pod) {
	two := lo.Ternary(shared, one, count(2)) // because of the bug of devices-31
	for range oneOf(d, 1, 2) {
		// The scheduler gives up on a pod at the first node where all devices break a constraint.
		constrained := d.IntN(2) == 0
		exact := func(int) request {
			return d.request(shared, oneOf(d, one, one, two, lo.Ternary(constrained, two, all)))
		}
		p = p.and(lo.Times(oneOf(d, 1, 2), func(int) request { return oneOf(d, exact(0), exact(0), firstOf(lo.Times(2, exact)...)) })...)
		if constrained {
			p = oneOf(d, p.matching(numaAttribute), p.matching(numaAttribute).matching(modelAttribute), p.matching(modelAttribute, "r0"))
		}
	}
	return p
}

func (d dice) request(shared bool, amount request) request {
	if shared && d.IntN(5) > 0 {
		amount = amount.using("memory", 1+d.Int64N(8))
	}
	return oneOf(d, amount, amount, amount.of("a"), amount.of("b"))
}
