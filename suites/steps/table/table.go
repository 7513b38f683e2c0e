// Package table runs many small cases of scheduling side by side in one spec, which is much quicker than a spec for each.
//
// Each case has NodePools of its own, and its pods select those. Karpenter plans for all cases in one round, and then
// Kubernetes' scheduler must be able to bind the pods to what was launched. A failure names every case that went wrong.
// That scheduler takes the pods in any order, so no pod of a case may be able to take the only place of another.
//
// Karpenter takes the values of a topology key from all pools together. So cases that spread over the same key must offer
// the same values, and a case that needs others takes a key of its own.
package table

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
)

// CaseLabel tells the pods and nodes of one case from those of the others. A pod has it before its options are applied.
const CaseLabel = "sawhorse.test/case"

// Groups are bare pods. Each entry is the options of one pod or, with workload.Replicas, of several like ones.
type Groups [][]workload.Option

// Pools are the options of each NodePool.
type Pools [][]nodepool.Option

// Layout is what a case begins with.
type Layout struct {
	// Pools default to one. They never disrupt a node, and keep to three zones if the spec needs provider.ThreeZones.
	Pools Pools
	// Objects are made first. A claim that names its volume is awaited until it is bound.
	Objects []client.Object
	// Daemons are DaemonSets.
	Daemons Groups
	// Running pods have nodes before the case begins.
	Running Groups
	// Prepare is called once they have.
	Prepare func(context.Context, Scene)
}

// Scene is a Layout as it was built.
type Scene struct {
	*framework.Sandbox
	Pools []*framework.Pool
	// Running has the pods of each group.
	Running [][]*corev1.Pod
}

// Case is some pending pods, and what Karpenter must do for them.
type Case struct {
	Name string
	Layout

	// Pending pods are seen by Karpenter all at once, and it Launches exactly these nodes for them.
	Pending  Groups
	Launches Nodes
	// Later pods arrive while those nodes are still starting, and it Adds exactly these.
	Later Groups
	Adds  Nodes
	// Unbound is how many of those two kinds of pod get no node.
	Unbound int

	// Refused is a pod that arrives last. Karpenter launches nothing for it, and tells it Why.
	Refused []workload.Option
	Why     string
	// Ignored is a pod for which Karpenter neither launches nor says anything.
	Ignored []workload.Option
}

// Cloud holds the names that cases cannot know beforehand.
type Cloud struct {
	provider.Sizes
	provider.Details
	// A, B and C are zones.
	A, B, C string
	// Sandbox is the name of the namespace, and must begin that of any object which has none.
	Sandbox string
}

func cloudOf(sim *framework.Sandbox) Cloud {
	zones := slices.Concat(sim.Provider.Zones, make([]string, 3))
	return Cloud{Sizes: sim.Provider.Sizes, Details: sim.Provider.Details, A: zones[0], B: zones[1], C: zones[2], Sandbox: sim.Name}
}

func (g Groups) pods() int {
	return lo.SumBy(g, func(options []workload.Option) int { return int(workload.New("", options...).Replicas) })
}
