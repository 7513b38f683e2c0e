// Package readiness checks a provider's readiness TTL, which repairs nodes that never initialize.
package readiness

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
)

// Specs returns the suite.
func Specs() []framework.Spec {
	return slices.Concat(stuckSpecs(), markingSpecs(), breakerSpecs())
}

// ttl is the readiness TTL of most specs.
const ttl = 2 * time.Minute

func needsTTLAnd(more ...provider.Capability) []provider.Capability {
	return append([]provider.Capability{provider.ReadinessTTL}, more...)
}

func withTTL(sim *framework.Sandbox, limit time.Duration) nodepool.Option {
	return nodepool.Annotation(sim.Provider.Details.ReadinessTTLAnnotation, limit.String())
}

// coldPool makes a pool with the usual TTL whose nodes initialize only when the spec warms them.
func coldPool(ctx context.Context, sim *framework.Sandbox, options ...nodepool.Option) *framework.Pool {
	GinkgoHelper()
	return sim.NodePool(ctx, append([]nodepool.Option{withTTL(sim, ttl), nodepool.StartupTaint(steps.Warming)}, options...)...)
}

// registered waits for the nth node of a pool to register.
func registered(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, nth int) history.Machine {
	GinkgoHelper()
	node := pool.Nth(ctx, nth, sim.Timeouts.Provision)
	sim.Await(ctx, node.Registered, sim.Timeouts.Provision)
	return node
}

// marked is when the provider said that the TTL of a node had run out.
func marked(sim *framework.Sandbox, node history.Machine) func() history.Moment {
	return func() history.Moment {
		return node.Reported(sim.Provider.Details.ReadinessTTLCondition, corev1.ConditionTrue)
	}
}

// awaitMark expects a node to be marked that long after it registered.
func awaitMark(ctx context.Context, sim *framework.Sandbox, node history.Machine, limit time.Duration) history.Moment {
	GinkgoHelper()
	By(fmt.Sprintf("waiting out the TTL of %s", node))
	return sim.AwaitDue(ctx, marked(sim, node), node.Registered(), limit, 0)
}

// awaitRepair expects a node to be marked, and its repair to begin at once.
func awaitRepair(ctx context.Context, sim *framework.Sandbox, mode repairmode.Mode, node history.Machine, limit time.Duration) {
	GinkgoHelper()
	sim.AwaitDue(ctx, node.Touched, awaitMark(ctx, sim, node, limit), 0, mode.Lag())
}

// expectReplaced waits for a stuck node to go, and expects repair to have taken it, and no other, in the order of the mode.
func expectReplaced(ctx context.Context, sim *framework.Sandbox, mode repairmode.Mode, stuck, replacement history.Machine) {
	GinkgoHelper()
	sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, stuck)
	mode.ExpectRepairedOnly(sim, stuck)
	Expect(stuck.Initialized()).NotTo(Happen())
	if mode == repairmode.Legacy {
		Expect(replacement.Created()).To(ComeAfter(stuck.Deleted()))
	} else {
		Expect(stuck.Deleted()).To(ComeAfter(replacement.Initialized()))
	}
}
