package scale

import (
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
)

const (
	// podCPU lets podsPerNode pods, and no more, onto a node with two CPUs.
	podCPU      = "180m"
	podsPerNode = 10
)

// layout is some pools, and the Deployments that fill them.
type layout struct {
	// pools has the replicas of each Deployment of each pool.
	pools   [][]int
	budget  string
	options []workload.Option
	// pinned pods cannot be moved.
	pinned bool
}

// onePool has Deployments of equal size.
func onePool(deployments, replicas int, options ...workload.Option) layout {
	return layout{pools: [][]int{lo.Times(deployments, func(int) int { return replicas })}, budget: "20%", options: options}
}

// smallPools spreads the nodes over pools that each give up one at a time. In a single pool of like pods, Karpenter
// replaces one node after another whatever the budget, and simulates every other node while it waits.
func smallPools(nodes int) layout {
	const nodesPerPool = 10
	pools := lo.Map(lo.Chunk(lo.Range(nodes), nodesPerPool), func(pool []int, _ int) []int { return []int{len(pool) * podsPerNode} })
	return layout{pools: pools, budget: "1"}
}

func (l layout) unmovable() layout {
	l.pinned, l.options = true, append(l.options, workload.DoNotDisrupt())
	return l
}

// resized changes the replicas of every Deployment.
func (l layout) resized(resize func(replicas int) int) layout {
	l.pools = lo.Map(l.pools, func(pool []int, _ int) []int {
		return lo.Map(pool, func(replicas, _ int) int { return resize(replicas) })
	})
	return l
}

func (l layout) pods() int { return lo.Sum(lo.Flatten(l.pools)) }

func (l layout) fewestNodes() int {
	return lo.SumBy(l.pools, func(pool []int) int { return (lo.Sum(pool) + podsPerNode - 1) / podsPerNode })
}

// mostNodes allows for packing that is a tenth worse than the best.
func (l layout) mostNodes() int { return l.fewestNodes() + (l.fewestNodes()+9)/10 }
