package repair

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// These policies replace the provider's where a spec needs what no provider need have.
// They are one set, so that the controller restarts for them only once in each mode.
var (
	fallback  = policyFor("SawhorseFallback", "", 90*time.Second, new(2*time.Minute))
	patient   = policyFor("SawhorsePatient", ".*", time.Hour, nil)
	fatal     = policyFor("SawhorseFaulty", "^Fatal", 30*time.Second, new(time.Minute))
	unbounded = policyFor("SawhorseUnbounded", ".*", 30*time.Second, nil)
	urgent    = provider.RepairPolicy{Condition: "SawhorseUrgent", Status: corev1.ConditionTrue, ReasonRegex: ".*", Toleration: 30 * time.Second, Priority: 50}

	briefReboot     = rebooting(policyFor("SawhorseBriefReboot", ".*", 30*time.Second, new(20*time.Second)))
	forcefulReboot  = rebooting(policyFor("SawhorseForcefulReboot", ".*", 30*time.Second, new(time.Duration(0))))
	unboundedReboot = rebooting(policyFor("SawhorseUnboundedReboot", ".*", 30*time.Second, nil))

	testPolicies = provider.Settings{Repairs: []provider.RepairPolicy{
		fallback, patient, fatal, unbounded, urgent, briefReboot, forcefulReboot, unboundedReboot,
	}}
	needsTestPolicies = []provider.Capability{provider.Restarts, provider.Injects(fault.NodeCondition)}
)

// Of these reasons, only the first matches the regex of the policy fatal.
const (
	fatalReason = "FatalError"
	otherReason = "NotFatal"
)

func policyFor(condition corev1.NodeConditionType, regex string, toleration time.Duration, bound *time.Duration) provider.RepairPolicy {
	return provider.RepairPolicy{Condition: condition, Status: corev1.ConditionTrue, ReasonRegex: regex, Toleration: toleration, DrainBound: bound}
}

func rebooting(policy provider.RepairPolicy) provider.RepairPolicy {
	policy.Reboot = true
	return policy
}

// policySpecs are about which policy applies to a node, and which node comes first.
func policySpecs() []framework.Spec {
	return slices.Concat(
		repairmode.Both(matchingReason),
		repairmode.Both(unmatchedReason),
		inMode(repairmode.Default, replacementOutranksReboot, byPriority, byWaiting,
			blamed("higher-priority", "the one of higher priority", urgent, "sawhorse_urgent"),
			blamed("same-priority", "the one that was due first", fatal, "sawhorse_unbounded")),
	)
}

func matchingReason(mode repairmode.Mode) framework.Spec {
	return framework.Spec{
		ID: "repair-03", Variant: "matching-reason",
		Name:  "follows the policy whose regex matches the reason, though an older condition is still tolerated",
		Since: "v1.15.0", Settings: testPolicies, Needs: needsTestPolicies, MaxNodes: 2, Takes: 2 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			sick := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]
			inject(ctx, sim, sick, patient)

			problem := inject(ctx, sim, sick, fatal, because(fatalReason))
			mode.ExpectRepair(ctx, sim, sick, problem.Reported, fatal.Toleration)
			expectDrainBound(sick, mode.DrainBound(fatal))
		},
	}
}

func unmatchedReason(mode repairmode.Mode) framework.Spec {
	verb := "applies the fallback policy to"
	if mode == repairmode.Legacy {
		verb = "ignores"
	}
	return framework.Spec{
		ID: "repair-03", Variant: "unmatched-reason",
		Name:  verb + " a reason that no regex matches, and ignores a status that no policy lists",
		Since: "v1.15.0", Settings: testPolicies, Needs: needsTestPolicies, MaxNodes: 3, Takes: 5 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			_, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx), 2)
			sick, unsure := nodes[0], nodes[1]
			unlisted := fatal
			unlisted.Status = corev1.ConditionUnknown
			inject(ctx, sim, unsure, unlisted, because(fatalReason))

			problem := inject(ctx, sim, sick, fatal, because(otherReason))
			if mode == repairmode.Legacy {
				sim.Never(ctx, fallback.Toleration+sim.Timeouts.React, sick.Touched)
				// Here an empty regex stands for any reason of the policy's own condition.
				problem = inject(ctx, sim, sick, fallback, because(otherReason))
			}
			mode.ExpectRepair(ctx, sim, sick, problem.Reported, fallback.Toleration)
			expectDrainBound(sick, mode.DrainBound(fallback))
		},
	}
}

var replacementOutranksReboot = framework.Spec{
	ID: "repair-16", Variant: "outranked",
	Name:     "replaces a node that is due for both reboot and replacement, under the shorter of the two bounds",
	Settings: testPolicies, Needs: needsTestPolicies, MaxNodes: 2, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Budget("0"))
		sick := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]
		inject(ctx, sim, sick, briefReboot)
		inject(ctx, sim, sick, fatal, because(fatalReason))
		sim.Never(ctx, fatal.Toleration+history.Skew, sick.Touched)

		By("lifting the budget")
		repairmode.Default.ExpectRepair(ctx, sim, sick, pool.Edit(ctx, nodepool.Budget("1")), 0)
		Expect(reboot{sick, 1}.requested()).NotTo(Happen())
		expectDrainBound(sick, *briefReboot.DrainBound)
	},
}

// blamed gives a node the condition of the policy unbounded, and later that of another.
func blamed(variant, phrase string, later provider.RepairPolicy, condition string) framework.Spec {
	return framework.Spec{
		ID: "repair-03", Variant: variant,
		Name:     "counts the repair of a node with two conditions under " + phrase,
		Settings: testPolicies, Needs: append([]provider.Capability{provider.Metrics}, needsTestPolicies...), MaxNodes: 2, Takes: 2 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx, nodepool.Budget("0"))
			sick := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]
			inject(ctx, sim, sick, unbounded)
			sim.Never(ctx, history.Skew, sick.Touched)
			inject(ctx, sim, sick, later, because(fatalReason))
			sim.Never(ctx, later.Toleration+history.Skew, sick.Touched)

			repairmode.Default.ExpectRepair(ctx, sim, sick, pool.Edit(ctx, nodepool.Budget("1")), 0)
			Expect(sim.Metric(ctx, "nodeclaims_unhealthy_disrupted_total", map[string]string{"nodepool": pool.Name, "condition": condition})).To(ConsistOf(1.0))
		},
	}
}

// rankByWaiting is how long a node must have been due to draw level with one of the next higher priority.
const rankByWaiting = 30 * time.Minute

var byPriority = inOrder("priority", "repairs the node of the highest priority first, and then the one that has waited longest", 4*time.Minute,
	arrival{policy: unbounded, place: 2},
	arrival{policy: unbounded, after: 5 * time.Second, place: 3},
	arrival{policy: urgent, after: 5 * time.Second, place: 1},
)

var byWaiting = inOrder("waiting", "counts half an hour of waiting as one step of priority, however large the step", rankByWaiting+5*time.Minute,
	arrival{policy: unbounded, place: 2},
	arrival{policy: urgent, after: rankByWaiting - time.Minute, place: 1},
	arrival{policy: urgent, after: 2 * time.Minute, place: 3},
)

// arrival is a node that falls problem some time after the one before, and its place in the order of repair.
type arrival struct {
	policy provider.RepairPolicy
	after  time.Duration
	place  int
}

// inOrder gives each node a pool of its own, so that the breaker stays out of it.
func inOrder(variant, name string, takes time.Duration, arrivals ...arrival) framework.Spec {
	return framework.Spec{
		ID: "repair-18", Variant: variant, Name: name,
		Settings: testPolicies, Needs: needsTestPolicies, MaxNodes: 2 * len(arrivals), Takes: takes,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pools := lo.Times(len(arrivals), func(int) *framework.Pool { return sim.NodePool(ctx, nodepool.Budget("0")) })
			webs := lo.Map(pools, func(pool *framework.Pool, _ int) *framework.Workload { return sim.Deploy(ctx, pool) })
			queue := make([]history.Machine, len(arrivals))
			for i, next := range arrivals {
				// The later a node falls problem, the earlier its name, which is what settles a tie.
				node := webs[len(webs)-1-i].AwaitReady(ctx)[0]
				sim.Never(ctx, next.after, node.Touched)
				inject(ctx, sim, node, next.policy)
				queue[next.place-1] = node
			}

			opened := openTogether(ctx, sim, pools, urgent.Toleration+history.Skew)
			sim.AwaitDue(ctx, queue[0].Disrupted, opened, 0, timing.DisruptionLoop)
			for i, node := range queue[1:] {
				Expect(sim.Await(ctx, node.Disrupted, sim.Timeouts.Provision)).To(ComeAfter(queue[i].Disrupted()))
			}
			sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, queue...)
			repairmode.Default.ExpectRepairedOnly(sim, queue...)
		},
	}
}

// openTogether makes the budgets of 0 of several pools end in the same instant, which only a schedule can do.
func openTogether(ctx context.Context, sim *framework.Sandbox, pools []*framework.Pool, noSoonerThan time.Duration) history.Moment {
	GinkgoHelper()
	By("letting all budgets open at once")
	window, _ := lo.Find(steps.Freezes, func(freeze steps.Freeze) bool { return freeze.Variant == "scheduled" })
	lift := window.Begin(ctx, sim, pools[0], noSoonerThan)
	budgets := func() []karpv1.Budget { return pools[0].Get().Spec.Disruption.Budgets }
	Eventually(ctx, budgets).Should(ContainElement(HaveField("Schedule", Not(BeNil()))))
	for _, pool := range pools[1:] {
		pool.Edit(ctx, nodepool.Budgets(budgets()...))
	}
	return lift()
}
