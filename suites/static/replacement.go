package static

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func replacementSpecs() []framework.Spec {
	specs := []framework.Spec{
		rolled("budget", "a budget of 2", "2", 9),
		rolled("limit", "room for 2 under the node limit", "100%", 5),
		driftedAndRaised,
	}
	for _, cause := range causes {
		specs = append(specs, terminatedFirst(cause), replacedFirst(cause), blockedAtLimit(cause), freesReservation(cause))
	}
	return specs
}

func inService(claim *karpv1.NodeClaim) bool {
	return history.Staying(claim) && history.ClaimCondition(claim, karpv1.ConditionTypeInitialized).Status == metav1.ConditionTrue
}

func rolled(variant, phrase, budget string, nodeLimit int) framework.Spec {
	return framework.Spec{
		ID: "static-07", Variant: variant,
		Name:     "replaces three drifted nodes, two at a time and each only after its successor, given " + phrase,
		MaxNodes: 5, Takes: 2 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool, nodes := staticPool(ctx, sim, 3, limit(nodeLimit), nodepool.Budget("0"))
			drifted := pool.Drift(ctx)
			sim.Never(ctx, timing.DisruptionLoop+sim.Timeouts.React, steps.Touched(nodes...))
			for _, node := range nodes {
				Expect(node.Drifted()).To(Happen())
			}

			By("raising the budget from 0")
			sim.AwaitDue(ctx, steps.Touched(nodes...), pool.Edit(ctx, nodepool.Budget(budget)), 0, timing.DisruptionLoop)
			if !awaitReplaced(ctx, sim, pool, karpv1.DisruptionReasonDrifted, nodes...) {
				return
			}

			Expect(pool.Claims().Most(history.Disrupting)).To(Equal(2), "nodes being replaced at once")
			Expect(pool.Claims().Most(history.Exists)).To(BeNumerically("<=", nodeLimit), "NodeClaims at once")
			Expect(pool.Claims().Fewest(inService, drifted)).To(Equal(3), "nodes in service")
		},
	}
}

var driftedAndRaised = framework.Spec{
	ID:       "static-08",
	Name:     "keeps to the node limit when the template changes as replicas rises, and ends with only new nodes",
	MaxNodes: 5, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const key = "sawhorse.test/generation"
		pool, nodes := staticPool(ctx, sim, 2, limit(5))

		pool.Edit(ctx, nodepool.Replicas(4), nodepool.Label(key, "new"))
		if !awaitReplaced(ctx, sim, pool, karpv1.DisruptionReasonDrifted, nodes...) {
			return
		}

		for _, node := range pool.Machines() {
			Expect(node.Node().Labels).To(HaveKeyWithValue(key, "new"))
		}
		Expect(pool.Claims().Most(history.Exists)).To(Equal(5), "NodeClaims at once")
	},
}

// cause is a reason for replacing a node, with the gate that lets Karpenter delete that first.
type cause struct {
	reason karpv1.DisruptionReason
	gate   string
	needs  []provider.Capability
	// provoke makes the node due for replacement a delay after the onset.
	provoke func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, node history.Machine) (onset history.Moment, delay time.Duration)
}

var causes = []cause{
	{
		reason: karpv1.DisruptionReasonDrifted, gate: "TerminateFirstDrift",
		provoke: func(ctx context.Context, _ *framework.Sandbox, pool *framework.Pool, _ history.Machine) (history.Moment, time.Duration) {
			return pool.Drift(ctx), 0
		},
	},
	{
		reason: karpv1.DisruptionReasonUnhealthy, gate: "TerminateFirstRepair",
		needs: steps.NeedsUnhealthy,
		provoke: func(ctx context.Context, sim *framework.Sandbox, _ *framework.Pool, node history.Machine) (history.Moment, time.Duration) {
			problem := steps.MakeUnhealthy(ctx, sim, node)
			return problem.Reported, problem.Toleration
		},
	},
}

func (c cause) String() string { return strings.ToLower(string(c.reason)) }

func (c cause) gated() provider.Settings {
	return provider.Settings{FeatureGates: map[string]bool{c.gate: true}}
}

// expectReplacedFirst waits for the pool's only node to give way to one other, which was in service before it went.
func (c cause) expectReplacedFirst(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, old history.Machine) {
	GinkgoHelper()
	if awaitReplaced(ctx, sim, pool, c.reason, old) {
		Expect(old.Deleted()).To(ComeAfter(pool.Machines()[0].Initialized()))
	}
}

func terminatedFirst(c cause) framework.Spec {
	return framework.Spec{
		ID: "static-10", Variant: c.String(),
		Name:  fmt.Sprintf("deletes a node that is %s and refills the pool afterwards, at the node limit with %s", c, c.gate),
		Since: "v1.15.0", Needs: c.needs, Settings: c.gated(), MaxNodes: 1, Takes: 90 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool, nodes := staticPool(ctx, sim, 1, limit(1))

			onset, delay := c.provoke(ctx, sim, pool, nodes[0])
			sim.AwaitDue(ctx, nodes[0].Deleted, onset, delay, timing.DisruptionLoop)
			Expect(awaitReplaced(ctx, sim, pool, c.reason, nodes[0])).To(BeTrue(), "with no replacement there is no race")
			Expect(pool.Machines()[0].Created()).To(BeDue(nodes[0].Gone(), 0, recheckAtLimit+sim.Timeouts.React))
			Expect(pool.Claims().Most(history.Exists)).To(Equal(1), "NodeClaims at once")
		},
	}
}

func replacedFirst(c cause) framework.Spec {
	return framework.Spec{
		ID: "static-10", Variant: c.String() + "-below-limit",
		Name:  fmt.Sprintf("still replaces a node that is %s before deleting it, below the node limit with %s", c, c.gate),
		Since: "v1.15.0", Needs: c.needs, Settings: c.gated(), MaxNodes: 2, Takes: 90 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool, nodes := staticPool(ctx, sim, 1, limit(2))

			onset, delay := c.provoke(ctx, sim, pool, nodes[0])
			sim.AwaitDue(ctx, nodes[0].Touched, onset, delay, timing.DisruptionLoop)
			c.expectReplacedFirst(ctx, sim, pool, nodes[0])
		},
	}
}

func blockedAtLimit(c cause) framework.Spec {
	return framework.Spec{
		ID: "static-11", Variant: c.String(),
		Name:  fmt.Sprintf("keeps a node that is %s until the node limit is raised, without %s, and says why", c, c.gate),
		Since: "v1.15.0", Needs: c.needs, MaxNodes: 2, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool, nodes := staticPool(ctx, sim, 1, limit(1))

			_, delay := c.provoke(ctx, sim, pool, nodes[0])
			sim.Never(ctx, delay+2*timing.DisruptionLoop+sim.Timeouts.React, nodes[0].Touched, steps.Created(pool, 2))
			Eventually(ctx, nodes[0].Events).Within(timing.EventRepeat + sim.Timeouts.React).Should(HaveEvent("DisruptionBlocked", "node limit"))

			By("raising the limit")
			sim.AwaitDue(ctx, nodes[0].Touched, pool.Edit(ctx, limit(2)), 0, timing.DisruptionLoop)
			c.expectReplacedFirst(ctx, sim, pool, nodes[0])
		},
	}
}
