package metrics

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// decision is one command of the disruption loop, as the metrics have it.
type decision struct {
	variant, phrase string
	needs           []provider.Capability
	reason          karpv1.DisruptionReason
	// action, method, policy and mode are the labels decision, consolidation_type, consolidation_policy and termination_mode.
	action, method, policy, mode string
	pods                         int
	// cause brings about the command, and returns its nodes.
	cause func(context.Context, *framework.Sandbox) []history.Machine
}

func decisionSpecs() []framework.Spec {
	const underutilized, anyPolicy = karpv1.DisruptionReasonUnderutilized, "when_empty_or_underutilized"
	sizes := []provider.Capability{provider.NamedSizes}
	one := func(cause func(context.Context, *framework.Sandbox) history.Machine) func(context.Context, *framework.Sandbox) []history.Machine {
		return func(ctx context.Context, sim *framework.Sandbox) []history.Machine {
			return []history.Machine{cause(ctx, sim)}
		}
	}
	return append(lo.Map([]decision{
		{"drifted", "the replacement of a drifted node with a bounded drain", nil, karpv1.DisruptionReasonDrifted, "replace", "", "", "eventual", podsPerNode, driftBounded},
		{"empty", "the deletion of two empty nodes", nil, karpv1.DisruptionReasonEmpty, "delete", "empty", "when_empty", "graceful", 0, vacateTwo},
		{"single", "the replacement of an oversized node", sizes, underutilized, "replace", "single", anyPolicy, "graceful", podsPerNode, one(consolidate)},
		{"multi", "the merger of two nodes", sizes, underutilized, "replace", "multi", anyPolicy, "graceful", 2, merge},
		{"unhealthy", "a repair", steps.NeedsUnhealthy, karpv1.DisruptionReasonUnhealthy, "replace", "", "", "graceful", podsPerNode, one(makeUnhealthy)},
	}, func(d decision, _ int) framework.Spec { return decisionCounted(d) }), forcefulCounted, terminateFirstCounted, balancedScored, balancedRejected, budgetUse, failuresCounted)
}

func driftBounded(ctx context.Context, sim *framework.Sandbox) []history.Machine {
	pool := sim.NodePool(ctx, nodepool.TerminationGracePeriod(time.Minute))
	sim.DaemonSet(ctx, pool) // whose pod is not counted
	node := occupy(ctx, sim, pool)
	pool.Drift(ctx)
	return []history.Machine{node}
}

func vacateTwo(ctx context.Context, sim *framework.Sandbox) []history.Machine {
	pool := surplus.Pool(ctx, sim, nodepool.RemoveEmpty(0))
	nodes := surplus.Empty(ctx, sim, pool, 2)
	surplus.Allow(ctx, sim, pool, "100%")
	return nodes
}

func merge(ctx context.Context, sim *framework.Sandbox) []history.Machine {
	pool := surplus.Pool(ctx, sim)
	nodes := surplus.Mergeable(ctx, sim, pool).Nodes
	surplus.Release(ctx, sim, pool)
	return nodes
}

func decisionCounted(d decision) framework.Spec {
	return framework.Spec{
		ID: "metrics-13", Variant: d.variant,
		Name:  "counts " + d.phrase + " as one decision, with its nodes and pods, and tells each node",
		Since: exactSince, Needs: d.needs, MaxNodes: 3, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			before := sim.Scrape(ctx)
			nodes := d.cause(ctx, sim)
			sim.AwaitGone(ctx, timing.SeveralLoops+sim.Timeouts.Provision+sim.Timeouts.Terminate, nodes...)

			reason, pool := strings.ToLower(string(d.reason)), nodes[0].Claim().Labels[karpv1.NodePoolLabelKey]
			command := labels{"decision": d.action, "reason": reason, "consolidation_type": d.method}
			removed := labels{
				"nodepool": pool, "reason": reason, "consolidation_policy": d.policy, "termination_mode": d.mode,
				"capacity_type": nodes[0].Claim().Labels[karpv1.CapacityTypeLabelKey],
			}
			replacements := lo.Without(sim.History.Machines(), nodes...)
			expectFigures(ctx, sim, 0,
				rose(before, "voluntary_disruption_decisions_total", command, 1),
				rose(before, "voluntary_disruption_decisions_total", nil, 1),
				rose(before, "voluntary_disruption_decisions_by_nodepool_total", lo.Assign(command, labels{"nodepool": pool}), 1),
				rose(before, "voluntary_disruption_terminate_first_decisions_total", nil, 0),
				rose(before, "voluntary_disruption_queue_failures_total", nil, 0),
				rose(before, "nodeclaims_disrupted_total", removed, len(nodes)),
				rose(before, "pods_disruption_initiated_total", removed, d.pods),
				rose(before, "nodeclaims_created_total", labels{"nodepool": pool, "reason": reason, "min_values_relaxed": "false"}, len(replacements)),
				shows("voluntary_disruption_decision_evaluation_duration_seconds", labels{"reason": reason, "consolidation_type": d.method}, BeNumerically(">", 0)),
			)

			for _, node := range nodes {
				expectEvent(ctx, sim, node.Node(), normal, "DisruptionTerminating", "Disrupting Node: "+string(d.reason))
				expectEvent(ctx, sim, node.Claim(), normal, "DisruptionTerminating", "Disrupting NodeClaim: "+string(d.reason))
			}
			for _, replacement := range replacements {
				expectEvent(ctx, sim, replacement.Claim(), normal, "DisruptionLaunching", "Launching NodeClaim: "+string(d.reason))
				expectEvent(ctx, sim, replacement.Claim(), normal, "DisruptionWaitingReadiness", "Waiting on readiness to continue disruption")
			}
		},
	}
}

var forcefulCounted = framework.Spec{
	ID: "metrics-13", Variant: "expired",
	Name:  "counts the pods of a node that expires with no time to drain as disrupted forcefully, and counts no decision",
	Since: exactSince, MaxNodes: 2, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		before := sim.Scrape(ctx)
		pool := sim.NodePool(ctx, nodepool.ExpireAfter(sim.Timeouts.Provision), nodepool.TerminationGracePeriod(0))
		sim.DaemonSet(ctx, pool) // whose pod is not counted
		sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, occupy(ctx, sim, pool))
		removed := labels{"nodepool": pool.Name, "reason": "expired", "consolidation_policy": "", "termination_mode": "forceful"}
		expectFigures(ctx, sim, 0,
			rose(before, "nodeclaims_disrupted_total", removed, 1),
			rose(before, "pods_disruption_initiated_total", removed, podsPerNode),
			rose(before, "voluntary_disruption_decisions_total", nil, 0),
		)
	},
}

var terminateFirstCounted = framework.Spec{
	ID: "metrics-13", Variant: "terminate-first",
	Name:  "counts a decision to delete a drifted node before it is replaced, with the cause",
	Since: exactSince, Needs: []provider.Capability{provider.NamedSizes, provider.ThreeZones, provider.Reservations}, MaxNodes: 1, Takes: 2 * time.Minute,
	Settings: provider.Settings{FeatureGates: map[string]bool{"TerminateFirstDrift": true}},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		before := sim.Scrape(ctx)
		only := provider.Reservation{ID: sim.NewName("reservation"), InstanceType: sim.Provider.Sizes.Small, Zone: sim.Provider.Zones[0], Count: 1}
		class := sim.NewNodeClass(ctx, func(class *unstructured.Unstructured) { sim.Provider.Details.Reserve(class, only) })
		pool := sim.NodePool(ctx, nodepool.Class(class), nodepool.CapacityTypes(karpv1.CapacityTypeReserved))
		node := occupy(ctx, sim, pool)
		pool.Drift(ctx)
		sim.AwaitGone(ctx, timing.SeveralLoops+sim.Timeouts.Terminate, node)
		expectFigures(ctx, sim, 0,
			rose(before, "voluntary_disruption_terminate_first_decisions_total", labels{"nodepool": pool.Name, "reason": "drifted", "terminate_first_reason": "no-reserved-capacity"}, 1),
			rose(before, "voluntary_disruption_decisions_total", labels{"decision": "terminate-first", "reason": "drifted"}, 1),
		)
	},
}

var balancedScored = framework.Spec{
	ID: "metrics-13", Variant: "balanced",
	Name:  "counts the merger of two nodes under the policy Balanced with the score that it tells their pool",
	Since: exactSince, Needs: []provider.Capability{provider.NamedSizes}, MaxNodes: 3, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		before := sim.Scrape(ctx)
		pool := surplus.Pool(ctx, sim, func(pool *karpv1.NodePool) { pool.Spec.Disruption.ConsolidationPolicy = "Balanced" })
		nodes := surplus.Mergeable(ctx, sim, pool).Nodes
		ofPool := labels{"nodepool": pool.Name}
		sim.Never(ctx, poolRefresh, steps.Touched(nodes...))
		costBefore := sim.Metric(ctx, "nodepools_cost_total", ofPool)[0]
		surplus.Release(ctx, sim, pool)
		sim.AwaitGone(ctx, timing.SeveralLoops+sim.Timeouts.Provision+sim.Timeouts.Terminate, nodes...)
		sim.Never(ctx, poolRefresh, pool.Machines()[0].Touched)

		// All of the pool is disrupted, so the score is the share of its cost that is saved.
		now, approved := sim.Scrape(ctx), labels{"nodepool": pool.Name, "policy": "Balanced", "decision": "approved"}
		score := 1 - now.Values("nodepools_cost_total", ofPool)[0]/costBefore
		expectFigures(ctx, sim, 0, rose(before, "consolidation_moves_total", approved, 1), rose(before, "consolidation_score", approved, 1))
		Expect(now.Sum("consolidation_score", approved) - before.Sum("consolidation_score", approved)).To(BeNumerically("~", score, 1e-6))
		expectEvent(ctx, sim, pool.Get(), normal, "ConsolidationApproved",
			fmt.Sprintf("score %.2f >= threshold 0.50 (k: 2, savings %.1f%%, disruption 100.0%%)", score, 100*score))
	},
}

// Merging saves 6 of 40 CPUs and disrupts half of the pool. Deleting one node saves 4, and disrupts a quarter.
var balancedRejected = framework.Spec{
	ID: "metrics-13", Variant: "balanced-rejected",
	Name:  "counts as rejected the merger of two nodes that are a small part of a Balanced pool's cost",
	Since: exactSince, Needs: []provider.Capability{provider.NamedSizes}, MaxNodes: 4, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, sizes := surplus.Pool(ctx, sim, func(pool *karpv1.NodePool) { pool.Spec.Disruption.ConsolidationPolicy = "Balanced" }), sim.Provider.Sizes
		nodes := surplus.Mergeable(ctx, sim, pool).Nodes
		pool.Edit(ctx, nodepool.Sizes(sizes.Small, sizes.Medium, sizes.Large))
		sim.Deploy(ctx, pool, workload.Replicas(2), workload.CPU("9"), workload.DoNotDisrupt()).AwaitReady(ctx)
		surplus.Release(ctx, sim, pool)

		sim.Never(ctx, timing.SeveralLoops, steps.Touched(nodes...))
		moves := func(decision string) labels {
			return labels{"nodepool": pool.Name, "policy": "Balanced", "decision": decision}
		}
		expectFigures(ctx, sim, 0, shows("consolidation_moves_total", moves("rejected"), BeNumerically(">", 0)), absent("consolidation_moves_total", moves("approved")))
	},
}

var budgetUse = framework.Spec{
	ID:    "metrics-14",
	Name:  "shows how many nodes could be disrupted and how many use up the budget, and tells a pool whose budget allows none",
	Since: exactSince, MaxNodes: 4, Takes: 4 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Budget("0"))
		_, nodes := steps.Fill(ctx, sim, pool, 3)
		pool.Edit(ctx, nodepool.StartupTaint(steps.Warming)) // which drifts the nodes, and holds up their replacement
		drifted := labels{"nodepool": pool.Name, "reason": "drifted"}
		expectFigures(ctx, sim, timing.Nomination+timing.DisruptionLoop,
			shows("voluntary_disruption_eligible_nodes", labels{"reason": "drifted"}, 3),
			shows("voluntary_disruption_eligible_nodes", labels{"reason": "empty"}, 0),
			shows("nodepools_allowed_disruptions", drifted, 0), shows("nodepools_nodes_consuming_budgets", drifted, 0),
			// An alert on a counter's first rise needs the series to be there before.
			shows("voluntary_disruption_consolidation_timeouts_total", labels{"consolidation_type": "single"}, BeNumerically(">=", 0)),
			shows("voluntary_disruption_consolidation_timeouts_total", labels{"consolidation_type": "multi"}, BeNumerically(">=", 0)),
		)
		expectEvent(ctx, sim, pool.Get(), normal, "DisruptionBlocked", "No allowed disruptions for disruption reason Drifted due to blocking budget")
		expectRepeated(ctx, sim, pool.Get(), "DisruptionBlocked", time.Minute, timing.DisruptionLoop)

		By("allowing one disruption")
		pool.Edit(ctx, nodepool.Budget("1"))
		sim.Await(ctx, steps.Touched(nodes...), timing.DisruptionLoop+sim.Timeouts.React)
		expectFigures(ctx, sim, timing.DisruptionLoop,
			shows("voluntary_disruption_eligible_nodes", labels{"reason": "drifted"}, 2),
			shows("nodepools_allowed_disruptions", drifted, 1), shows("nodepools_nodes_consuming_budgets", drifted, 1),
		)
	},
}

var failuresCounted = framework.Spec{
	ID:    "metrics-15",
	Name:  "counts each error of the cloud by its method, kind and pool, and a disruption whose replacement fails",
	Since: exactSince, Needs: []provider.Capability{provider.Injects(fault.InsufficientCapacity), provider.Injects(fault.APIError)}, MaxNodes: 2, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const errorsTotal = "cloudprovider_errors_total"
		pool := sim.NodePool(ctx)
		old := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]
		before := sim.Scrape(ctx)
		failed := func(method, kind string) labels {
			return labels{"method": method, "error": kind, "nodepool": pool.Name}
		}

		By("refusing a drifted node's first replacement, and two calls to end its instance")
		sim.Inject(ctx, fault.Spec{Type: fault.InsufficientCapacity, Count: 1})
		sim.Inject(ctx, fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.Delete}, Count: 2})
		pool.Drift(ctx)
		sim.AwaitGone(ctx, 3*time.Minute+sim.Timeouts.Provision+sim.Timeouts.Terminate, old)
		expectFigures(ctx, sim, 0,
			rose(before, errorsTotal, lo.Assign(failed("Create", "InsufficientCapacityError"), labels{"controller": "nodeclaim.lifecycle"}), 1),
			rose(before, errorsTotal, labels{"method": "Create"}, 1),
			rose(before, errorsTotal, failed("Delete", "unknown"), 2),
			shows(errorsTotal, lo.Assign(failed("Delete", "NodeClaimNotFoundError"), labels{"controller": "nodeclaim.lifecycle"}), BeNumerically(">", 0)),
			rose(before, "voluntary_disruption_queue_failures_total", labels{"decision": "replace", "reason": "drifted", "consolidation_type": ""}, 1),
			rose(before, "voluntary_disruption_decisions_total", labels{"reason": "drifted"}, 2),
			rose(before, "nodeclaims_disrupted_total", labels{"nodepool": pool.Name, "reason": "drifted"}, 1),
		)
	},
}
