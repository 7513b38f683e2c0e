package steps_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// The examples are parts of a spec's Body, which is given these.
var (
	ctx SpecContext
	sim *framework.Sandbox
)

func ExampleFill() {
	web, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx, nodepool.RemoveEmpty(time.Minute)), 3)
	emptied := steps.Vacate(ctx, sim, web)
	Expect(sim.Await(ctx, steps.Touched(nodes...), time.Minute+timing.SeveralLoops)).To(ComeAfter(emptied))
}

// The spec has steps.NeedsUnhealthy for its Needs.
func ExampleMakeUnhealthy() {
	node := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]
	problem := steps.MakeUnhealthy(ctx, sim, node)
	sim.AwaitDue(ctx, node.Touched, problem.Reported, problem.Toleration, timing.DisruptionLoop)
}

func ExampleBlocker() {
	pool := sim.NodePool(ctx)
	web, nodes := steps.Fill(ctx, sim, pool, 1)
	release := steps.PDB.Block(ctx, sim, web)
	pool.Drift(ctx)
	steps.AwaitBlocked(ctx, sim, nodes[0], steps.PDB.Cause)
	sim.AwaitDue(ctx, nodes[0].Touched, release(), 0, timing.DisruptionLoop)
}

func ExampleWarm() {
	pool := sim.NodePool(ctx, nodepool.StartupTaint(steps.Warming))
	sim.Deploy(ctx, pool)
	node := pool.Nth(ctx, 1, sim.Timeouts.Provision)
	sim.Never(ctx, sim.Timeouts.Provision, node.Initialized)
	steps.Warm(ctx, sim, node)
}

// Package placement steers pods, and judges what Karpenter launched for them.
func Example_placement() {
	zone := sim.Provider.Zones[0]
	web := sim.Deploy(ctx, sim.NodePool(ctx), placement.Require(placement.In(corev1.LabelTopologyZone, zone)))
	placement.ExpectPinned(placement.SoleNode(ctx, sim, web), corev1.LabelTopologyZone, zone)
}

// Package surplus lays out nodes that consolidation could save, and then lets it begin.
func Example_surplus() {
	pool := surplus.Pool(ctx, sim)
	empty := surplus.Empty(ctx, sim, pool, 2)
	surplus.ExpectRemoved(ctx, sim, surplus.Allow(ctx, sim, pool, "100%"), karpv1.DisruptionReasonEmpty, empty...)
}

// Package repairmode makes a spec for each of Karpenter's ways of repairing a node.
func Example_repairMode() {
	for _, spec := range repairmode.Both(func(mode repairmode.Mode) framework.Spec {
		return framework.Spec{ID: "acme-02", Needs: steps.NeedsUnhealthy, MaxNodes: 2, Body: func(ctx SpecContext, sim *framework.Sandbox) {
			node := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]
			problem := steps.MakeUnhealthy(ctx, sim, node)
			mode.ExpectRepair(ctx, sim, node, problem.Reported, problem.Toleration)
		}}
	}) {
		fmt.Println(spec.Key(), spec.Settings.Flags)
	}
	// Output:
	// acme-02 map[]
	// acme-02/legacy map[legacy-node-repair:true]
}
