package drift

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// harmlessSpecs are about changes that must not count as drift.
func harmlessSpecs() []framework.Spec {
	weight := harmless("weight", "a new weight", nodepool.Weight(50))
	weight.Disruptive = true
	return []framework.Spec{
		outdatedHash,
		driftedBeforeUpgrade,
		harmless("wider-requirements", "requirements that widen", nodepool.Sizes()),
		weight,
		harmless("limits", "a new limit", nodepool.Limit(corev1.ResourceMemory, "1Ti")),
		harmless("budgets", "a new budget", nodepool.Budget("50%")),
		undone,
	}
}

var outdatedHash = framework.Spec{
	ID:       "drift-07",
	Name:     "hashes a pool and its NodeClaim anew when their hash is of an older version, and sees no drift",
	MaxNodes: 2, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		node := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]
		hashKeys := []string{karpv1.NodePoolHashAnnotationKey, karpv1.NodePoolHashVersionAnnotationKey}
		hashOf := func(object client.Object) map[string]string { return lo.PickByKeys(object.GetAnnotations(), hashKeys) }
		current := hashOf(pool.Get())
		Expect(current).To(HaveLen(2))
		outdate := func(object client.Object) {
			object.SetAnnotations(lo.Assign(object.GetAnnotations(), map[string]string{hashKeys[0]: "1", hashKeys[1]: "v0"}))
		}

		By("outdating the NodeClaim's hash, which cannot be compared with the pool's")
		framework.Edit[client.Object](ctx, sim, node.Claim(), outdate)
		sim.Never(ctx, sim.Timeouts.React, node.Drifted)
		Expect(hashOf(node.Claim())).NotTo(Equal(current))

		By("outdating the pool's hash too, as after an upgrade")
		framework.Edit[client.Object](ctx, sim, pool.Get(), outdate)
		Eventually(ctx, node.Claim).Should(WithTransform(hashOf, Equal(current)))
		sim.Never(ctx, chosenWithin, node.Drifted, node.Touched)
		Expect(hashOf(pool.Get())).To(Equal(current))

		By("seeing that a real change still counts")
		expectDrift(ctx, sim, node, pool.Drift(ctx), "NodePoolDrifted")
	},
}

var driftedBeforeUpgrade = framework.Spec{
	ID: "drift-07", Variant: "drifted",
	Name:  "still replaces a node that had drifted before the hash got a new version",
	Needs: []provider.Capability{provider.Restarts}, Disruptive: true, MaxNodes: 2, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const version = karpv1.NodePoolHashVersionAnnotationKey
		pool := sim.NodePool(ctx, nodepool.Budget("0"))
		web := sim.Deploy(ctx, pool)
		old := web.AwaitReady(ctx)[0]
		expectDrift(ctx, sim, old, pool.Drift(ctx), "NodePoolDrifted")
		current := pool.Get().Annotations[version]

		By("starting Karpenter on hashes of an older version")
		sim.KillController(ctx)
		sim.Annotate(ctx, old.Claim(), version, "v0")
		sim.Annotate(ctx, pool.Get(), version, "v0")
		sim.StartController(ctx)
		sim.Never(ctx, sim.Timeouts.React, old.Touched)
		Eventually(ctx, old.Claim).Should(HaveField("Annotations", HaveKeyWithValue(version, current)))

		By("raising the budget")
		sim.AwaitDue(ctx, old.Touched, pool.Edit(ctx, nodepool.Budget("100%")), 0, chosenWithin)
		expectReplacement(ctx, sim, web, old)
	},
}

func harmless(variant, phrase string, change nodepool.Option) framework.Spec {
	return framework.Spec{
		ID: "drift-12", Variant: variant,
		Name:     "sees no drift in " + phrase,
		MaxNodes: 2, Takes: time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			node := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]

			By("editing the pool")
			pool.Edit(ctx, change)
			sim.Never(ctx, 2*sim.Timeouts.React, node.Drifted)

			By("seeing that a real change counts within that time")
			expectDrift(ctx, sim, node, pool.Drift(ctx), "NodePoolDrifted")
		},
	}
}

var undone = framework.Spec{
	ID: "drift-12", Variant: "undone",
	Name:     "takes back Drifted when the edit that caused it is undone",
	MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const key = "sawhorse.test/colour"
		pool := sim.NodePool(ctx, nodepool.Budget("0"), nodepool.Label(key, "red"))
		node := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]
		drifted := expectDrift(ctx, sim, node, pool.Edit(ctx, nodepool.Label(key, "blue")), "NodePoolDrifted")

		By("undoing the edit")
		cleared := func() history.Moment {
			return node.ClaimChanges().Since(drifted).First("Drifted was removed", func(claim *karpv1.NodeClaim) bool {
				return history.ClaimCondition(claim, karpv1.ConditionTypeDrifted).Type == ""
			})
		}
		sim.AwaitDue(ctx, cleared, pool.Edit(ctx, nodepool.Label(key, "red")), 0, 0)

		By("raising the budget")
		pool.Edit(ctx, nodepool.Budget("100%"))
		sim.Never(ctx, chosenWithin+sim.Timeouts.React, node.Touched)
	},
}
