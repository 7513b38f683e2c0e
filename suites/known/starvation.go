package known

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// starvationSpecs are about a pool with no capacity that holds up a healthy one.
func starvationSpecs() []framework.Spec {
	sharedReplacement := "pkg/controllers/disruption: SimulateScheduling in helpers.go adds the pods of every node marked for deletion, " +
		"so a command gets another pool's replacement as its own, and queue.go drops a command when any replacement fails"
	return []framework.Spec{
		starved(framework.Spec{
			ID:   "known-3080",
			Name: "replaces a drifted node while the drift of another pool finds no capacity",
			KnownBug: &framework.KnownBug{
				Problem: "Drift that finds no capacity in one pool stops drift in all others.",
				Report:  report(3080),
				Cause:   "pkg/controllers/disruption: drift.go takes the candidate that drifted first, and queue.go forgets that it failed",
			},
		}, 5, byDrift, byDrift),
		starved(framework.Spec{
			ID:   "known-failing-drift-starves-consolidation",
			Name: "consolidates an oversized node while the drift of another pool finds no capacity",
			KnownBug: &framework.KnownBug{
				Problem: "Drift that finds no capacity in one pool stops consolidation in all others.",
				Cause: "pkg/controllers/disruption/controller.go: a pass ends with the first method that starts a command, " +
					"and drift comes before consolidation however often its commands fail",
			},
		}, 5, byDrift, byConsolidation),
		starved(framework.Spec{
			ID:   "known-failing-repair-undoes-drift-elsewhere",
			Name: "replaces a drifted node while a repair in another pool finds no capacity",
			KnownBug: &framework.KnownBug{
				Problem: "A repair that finds no capacity in one pool makes each drift command of another pool fail.",
				Cause:   sharedReplacement,
			},
		}, 1, byRepair, byDrift),
		starved(framework.Spec{
			ID:   "known-failing-repair-undoes-repair-elsewhere",
			Name: "repairs a node while a repair in another pool finds no capacity",
			KnownBug: &framework.KnownBug{
				Problem: "A repair that finds no capacity in one pool makes each repair in another pool fail.",
				Cause:   sharedReplacement,
			},
		}, 1, byRepair, byRepair),
	}
}

// replacing is a way to make Karpenter replace the nodes of a pool.
type replacing struct {
	reason karpv1.DisruptionReason
	needs  []provider.Capability
	since  string
	// oversized nodes are launched at the medium size.
	oversized bool
	// begin returns how long Karpenter must wait before it acts.
	begin func(context.Context, *framework.Sandbox, *framework.Pool) time.Duration
}

var (
	byDrift = replacing{
		reason: karpv1.DisruptionReasonDrifted,
		begin: func(ctx context.Context, _ *framework.Sandbox, pool *framework.Pool) time.Duration {
			pool.Drift(ctx)
			return 0
		},
	}
	byRepair = replacing{
		reason: karpv1.DisruptionReasonUnhealthy, needs: steps.NeedsUnhealthy, since: "v1.15.0",
		begin: func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) time.Duration {
			toleration := steps.MakeUnhealthy(ctx, sim, pool.Machines()[0]).Toleration
			return toleration
		},
	}
	byConsolidation = replacing{
		reason: karpv1.DisruptionReasonUnderutilized, needs: []provider.Capability{provider.NamedSizes}, oversized: true,
		begin: func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) time.Duration {
			pool.Edit(ctx, nodepool.Sizes(sim.Provider.Sizes.Small, sim.Provider.Sizes.Medium), nodepool.Consolidate(0))
			return timing.Validation
		},
	}
)

// starved gives a spec its body: a pool of that many nodes cannot launch their replacements, and another pool has one node to replace.
func starved(spec framework.Spec, failingNodes int, failure, victim replacing) framework.Spec {
	spec.Needs = lo.Union(failure.needs, victim.needs, []provider.Capability{provider.Injects(fault.InsufficientCapacity)})
	spec.Since, spec.Disruptive = max(failure.since, victim.since), true
	spec.MaxNodes, spec.Takes = 3*(failingNodes+1), 4*time.Minute
	spec.Body = func(ctx SpecContext, sim *framework.Sandbox) {
		failing, healthy := sim.NodePool(ctx), sim.NodePool(ctx)
		if victim.oversized {
			healthy.Edit(ctx, nodepool.Sizes(sim.Provider.Sizes.Medium))
		}
		_, doomed := steps.Fill(ctx, sim, failing, failingNodes)
		_, nodes := steps.Fill(ctx, sim, healthy, 1)
		waiting := nodes[0]

		By("making one pool's replacements fail")
		shortage := sim.Inject(ctx, fault.Spec{Type: fault.InsufficientCapacity, Target: fault.Target{NodePool: failing.Name}})
		sim.Await(ctx, shortage.Onset, failure.begin(ctx, sim, failing)+timing.SeveralLoops)

		By("giving the healthy pool a node to replace")
		expectFixedBy(ctx, sim, waiting.Deleted, victim.begin(ctx, sim, healthy)+sim.Timeouts.Provision)
		chosen := func(pool *framework.Pool) int { return len(pool.Claims().Onsets("", history.Disrupting)) }
		sim.Note("commands started: %d in the failing pool, %d in the healthy one", chosen(failing), chosen(healthy))

		By("stopping the attempts in the failing pool")
		failing.Edit(ctx, nodepool.Budget("0"))
		// Consolidation may get its first turn while the last doomed command is under way, and then give up for this long.
		const consolidationRetry = 5 * time.Minute
		sim.AwaitGone(ctx, consolidationRetry+timing.SeveralLoops+sim.Timeouts.Provision+sim.Timeouts.Terminate, waiting)
		Expect(waiting.DisruptionReasons()).To(ConsistOf(victim.reason))
		for _, kept := range doomed {
			Expect(kept.Deleted()).NotTo(Happen())
		}
	}
	return spec
}
