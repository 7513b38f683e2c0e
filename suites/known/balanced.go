package known

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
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

// Disrupting a node costs 1, and 1 for each pod. Deleting a node of six pods beside two nodes of one saves 1/3 and
// disrupts 7/11, which Balanced approves. If the other nodes' pods are forgotten it disrupts 7/9, which it does not.
var forgottenPods = framework.Spec{
	ID:    "known-balanced-forgets-pods",
	Name:  "scores a Balanced consolidation the same whether a Node or its NodeClaim changed last",
	Since: "v1.14.0", Needs: []provider.Capability{provider.NamedSizes}, MaxNodes: 3, Takes: 2*time.Minute + 30*time.Second,
	KnownBug: &framework.KnownBug{
		Problem: "Balanced consolidation refuses a move that should pass its threshold.",
		Cause: "pkg/controllers/state/cluster.go: newStateFromNodeClaim does not carry over podDisruptionCosts, so " +
			"computeNodePoolTotals in pkg/controllers/disruption/balanced.go counts no pods on nodes that are not candidates",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim, func(pool *karpv1.NodePool) {
			pool.Spec.Disruption.ConsolidationPolicy = karpv1.ConsolidationPolicyBalanced
		})
		crowded := sim.Deploy(ctx, pool, workload.Replicas(6), workload.CPU("130m")).AwaitReady(ctx)[0]
		guarded := sim.Deploy(ctx, pool, workload.Replicas(2), workload.CPU("1250m"), workload.DoNotDisrupt())
		others := guarded.AwaitReady(ctx)
		Expect(pool.Machines()).To(HaveLen(3))
		sim.Never(ctx, timing.Nomination, crowded.Touched)

		// Karpenter reads an object when it changes, and then not again for a minute.
		touch := func(objects ...client.Object) {
			for _, object := range objects {
				sim.Annotate(ctx, object, "sawhorse.test/touched", sim.NewName("touch"))
			}
		}
		nodes, claims := []client.Object{others[0].Node(), others[1].Node()}, []client.Object{others[0].Claim(), others[1].Claim()}

		By("changing the other nodes' NodeClaims last")
		touch(append(nodes, guarded.Pods()[0], guarded.Pods()[1])...)
		sim.Never(ctx, history.Skew, crowded.Touched)
		touch(claims...)
		pool.Edit(ctx, nodepool.Budget("100%"))
		expectFixedBy(ctx, sim, crowded.Touched, timing.DisruptionLoop+timing.Validation+sim.Timeouts.React)

		if !crowded.Touched().Happened() {
			By("changing their Nodes last")
			touch(claims...)
			sim.Never(ctx, history.Skew, crowded.Touched)
			touch(nodes...)
			steps.Unblock(ctx, sim, pool, nodepool.Budget("1"))
		}
		Eventually(ctx, crowded.Events).Within(timing.DisruptionLoop + sim.Timeouts.React).Should(HaveEvent("ConsolidationApproved", "score 0.52"))
	},
}
