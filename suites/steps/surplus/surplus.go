// Package surplus lays out nodes that consolidation could save, and lets it begin at a known moment.
//
// A layout is built under a budget of 0, so that Karpenter sees all of it at once and not some half-built state.
package surplus

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// Pool makes a pool that would consolidate at once, but for its budget of 0.
func Pool(ctx context.Context, sim *framework.Sandbox, options ...nodepool.Option) *framework.Pool {
	GinkgoHelper()
	return sim.NodePool(ctx, append([]nodepool.Option{nodepool.Consolidate(0), nodepool.Budget("0")}, options...)...)
}

// Empty gives a pool that many nodes without pods.
func Empty(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, count int) []history.Machine {
	GinkgoHelper()
	web, nodes := steps.Fill(ctx, sim, pool, count)
	steps.Vacate(ctx, sim, web)
	return nodes
}

// Oversized gives a pool that many large nodes, each with a tiny pod that shares with no other.
// Then it allows the other named sizes as well, which drifts nothing.
func Oversized(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, count int, options ...workload.Option) (*framework.Workload, []history.Machine) {
	GinkgoHelper()
	sizes := sim.Provider.Sizes
	pool.Edit(ctx, nodepool.Sizes(sizes.Large))
	web, nodes := steps.Fill(ctx, sim, pool, count, options...)
	pool.Edit(ctx, nodepool.Sizes(sizes.Small, sizes.Medium, sizes.Large))
	return web, nodes
}

// Scattered is nodes with one pod each, of which four would fit on one small node.
type Scattered struct {
	Web   *framework.Workload
	Nodes []history.Machine
	// Filler has no replicas. With one for each node, it leaves no room for a pod of Web to move.
	Filler *framework.Workload
}

// Scatter gives a pool of small nodes that many, and leaves them mostly idle by shrinking a workload.
func Scatter(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, count int, options ...workload.Option) Scattered {
	GinkgoHelper()
	return scatter(ctx, sim, pool, count, "1250m", options)
}

// Mergeable gives a pool two medium nodes whose pods would fit on one small node, and then allows that size.
func Mergeable(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) Scattered {
	GinkgoHelper()
	pool.Edit(ctx, nodepool.Sizes(sim.Provider.Sizes.Medium))
	layout := scatter(ctx, sim, pool, 2, "3250m", nil)
	pool.Edit(ctx, nodepool.Sizes(sim.Provider.Sizes.Small, sim.Provider.Sizes.Medium))
	return layout
}

func scatter(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, count int, fillerCPU string, options []workload.Option) Scattered {
	GinkgoHelper()
	filler, nodes := steps.Fill(ctx, sim, pool, count, workload.CPU(fillerCPU))
	web := sim.Deploy(ctx, pool, append([]workload.Option{workload.Replicas(count), workload.CPU("400m")}, options...)...)
	sim.Expect(web.AwaitReady(ctx)).To(ConsistOf(nodes))
	steps.Vacate(ctx, sim, filler)
	return Scattered{Web: web, Nodes: nodes, Filler: filler}
}

// Allow waits until the nominations from building the layout have lapsed, and then sets the pool's budget.
func Allow(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, budget string) history.Moment {
	GinkgoHelper()
	sim.Never(ctx, timing.Nomination+history.Skew, steps.Touched(pool.Machines()...))
	return steps.Unblock(ctx, sim, pool, nodepool.Budget(budget))
}

// Release is Allow without a limit, for a spec about which method acts. An edit might arrive between two methods
// of one pass, so it lets a scheduled budget run out instead.
func Release(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) history.Moment {
	GinkgoHelper()
	opens := steps.Freeze{Scheduled: true}.Begin(ctx, sim, pool, timing.Nomination+history.Skew)()
	sim.Never(ctx, time.Until(opens.At), steps.Touched(pool.Machines()...))
	return opens
}

// Allowed reads the gauge of the disruptions that a pool's budgets allow for a reason.
func Allowed(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, reason karpv1.DisruptionReason) []float64 {
	GinkgoHelper()
	// Releases before v1.15 capitalise the reason.
	for _, spelling := range []string{strings.ToLower(string(reason)), string(reason)} {
		if values := sim.Metric(ctx, "nodepools_allowed_disruptions", map[string]string{"nodepool": pool.Name, "reason": spelling}); len(values) > 0 {
			return values
		}
	}
	return nil
}

// AwaitDecision returns when Karpenter, with a budget at last, has considered the pool and begun to validate.
// It needs provider.Metrics, since no event tells of a decision to delete.
func AwaitDecision(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, reason karpv1.DisruptionReason) history.Moment {
	GinkgoHelper()
	sim.Eventually(ctx, func() []float64 { return Allowed(ctx, sim, pool, reason) }).
		Within(timing.DisruptionLoop + sim.Timeouts.React).Should(ConsistOf(BeNumerically(">", 0)))
	return history.At("Karpenter decided to consolidate", time.Now())
}

// ExpectRemoved waits for nodes that are due to go once a decision is validated, and expects that no other was touched.
func ExpectRemoved(ctx context.Context, sim *framework.Sandbox, from history.Moment, reason karpv1.DisruptionReason, nodes ...history.Machine) {
	GinkgoHelper()
	for _, node := range nodes {
		sim.AwaitDue(ctx, node.Touched, from, timing.Validation, timing.DisruptionLoop)
	}
	sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, nodes...)
	sim.Expect(sim.History).To(HaveDisruptedOnly(reason, nodes...))
}

// ExpectReplaced is ExpectRemoved for nodes that give way to one new node. It returns that.
func ExpectReplaced(ctx context.Context, sim *framework.Sandbox, from history.Moment, web *framework.Workload, nodes ...history.Machine) history.Machine {
	GinkgoHelper()
	ExpectRemoved(ctx, sim, from, karpv1.DisruptionReasonUnderutilized, nodes...)
	hosts := web.AwaitReady(ctx)
	sim.Expect(hosts).To(HaveLen(1))
	for _, node := range nodes {
		sim.Expect(node.Deleted()).To(ComeAfter(hosts[0].Initialized()))
		if !sim.KarpenterBefore("v1.15.0") {
			sim.Expect(node.Events()).To(HaveEvent("ConsolidationCandidate"))
		}
	}
	return hosts[0]
}

// ExpectKept expects Karpenter to find that it cannot consolidate a node, for that cause, and to act on that.
func ExpectKept(ctx context.Context, sim *framework.Sandbox, node history.Machine, phrases ...string) {
	GinkgoHelper()
	sim.Eventually(ctx, node.Events).Within(timing.DisruptionLoop + sim.Timeouts.React).Should(HaveEvent("Unconsolidatable", phrases...))
	sim.Never(ctx, timing.DisruptionLoop+timing.Validation, node.Touched)
}
