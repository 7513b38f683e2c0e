package apiserver

import (
	"context"
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func knownSpecs() []framework.Spec {
	return []framework.Spec{
		busyNodeStays, forgetsLateClaim, forgetsVeryLateClaim, replacementStays, consolidatesAfterEdit, repairmode.Legacy.Only(countsPodOnce), staysInitialized,
		countsTimeoutOnce, countsRetriedTimeoutOnce,
	}
}

var busyNodeStays = framework.Spec{
	ID:    "apiserver-10",
	Name:  "does not remove a busy node as empty while its watch of pods is 40 seconds behind",
	Needs: needs(fault.Spec{Type: fault.StaleWatch}), MaxNodes: 2, Takes: 3 * time.Minute,
	KnownBug: &framework.KnownBug{
		Problem: "A node whose new pod Karpenter has not yet heard of is removed as empty, and its instance ends under that pod.",
		Cause:   "pkg/controllers/disruption/validation.go and the drain both look for pods in the cache alone, and never ask the API server",
		Report:  "https://github.com/kubernetes-sigs/karpenter/issues/3185",
	},
	Breaks: map[string]string{
		"disruption-strands-nobody/not-empty": "the bug takes a busy node for empty",
		"protections-hold/not-drained":        "the drain misses the pod too",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim, nodepool.RemoveEmpty(0))
		node := surplus.Empty(ctx, sim, pool, 1)[0]
		sim.Never(ctx, timing.Nomination+history.Skew, node.Touched)

		stale := sim.Inject(ctx, fault.Spec{Type: fault.StaleWatch, Requests: fault.Watches("pods"), Delay: seconds(40)})
		Expect(sim.Deploy(ctx, pool).AwaitReady(ctx)).To(ConsistOf(node))
		Expect(stale.Onset()).To(Happen())
		pool.Edit(ctx, nodepool.Budget("1"))
		sim.ExpectFixed(func(g Gomega) { g.Consistently(ctx, node.Deleted).Within(timing.SeveralLoops).ShouldNot(Happen()) })
		if node.Deleted().Happened() {
			Expect(node.DisruptionReasons()).To(ConsistOf(karpv1.DisruptionReasonEmpty))
			sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		}
	},
}

var lateClaimNeeds = needs(fault.Spec{Type: fault.SlowReply}, fault.Spec{Type: fault.InsufficientCapacity})

// loseClaim makes a NodeClaim come and go before Karpenter hears that it has created it.
func loseClaim(ctx context.Context, sim *framework.Sandbox, s scene, late metav1.Duration) {
	GinkgoHelper()
	sim.Inject(ctx, fault.Spec{Type: fault.InsufficientCapacity, Count: 1})
	slow := sim.Inject(ctx, fault.Spec{Type: fault.SlowReply, Requests: write(fault.VerbCreate, "nodeclaims", ""), Count: 1, Delay: late})
	s.begin()
	gone := sim.Await(ctx, s.pool.Nth(ctx, 1, sim.Timeouts.Provision).Gone, sim.Timeouts.React)
	sim.Eventually(ctx, func() []provider.Request { return sim.History.Writes("nodeclaims") }).Within(late.Duration + sim.Timeouts.React).
		Should(ContainElement(HaveField("FaultType", fault.SlowReply)))
	answered := history.Exactly("the creation was answered", expectHit(ctx, sim, fault.SlowReply).Ended)
	Expect(answered).To(ComeAfter(gone))
	slow.Lift(ctx)
}

var forgetsLateClaim = framework.Spec{
	ID: "apiserver-11", Variant: "10s",
	Name:  "goes on provisioning after a NodeClaim was gone before its creation was answered, 10 seconds late",
	Needs: lateClaimNeeds, Since: "v1.15.0", MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		s := launch.prepare(ctx, sim)
		loseClaim(ctx, sim, s, seconds(10))
		s.web.AwaitReady(ctx)
	},
}

var forgetsVeryLateClaim = framework.Spec{
	ID: "apiserver-11", Variant: "30s",
	Name:  "goes on provisioning after a NodeClaim was gone before its creation was answered, 30 seconds late",
	Needs: append([]provider.Capability{provider.Restarts}, lateClaimNeeds...), MaxNodes: 1, Takes: 4 * time.Minute, Disruptive: true,
	KnownBug: &framework.KnownBug{
		Problem: "When the reply to the creation of a NodeClaim comes over 15 seconds late, and that NodeClaim is gone by then, nothing is provisioned until a restart.",
		Cause: "Provisioner.Create in pkg/controllers/provisioning/provisioner.go adds the NodeClaim to the cluster's state, which then never syncs. " +
			"pkg/controllers/state/nodeclaimgc looks for such an entry only once, 15 seconds after the creation",
		Report: "https://github.com/kubernetes-sigs/karpenter/issues/3176",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		s := launch.prepare(ctx, sim)
		loseClaim(ctx, sim, s, seconds(30))
		sim.ExpectFixed(func(g Gomega) {
			g.Eventually(ctx, steps.Created(s.pool, 2)).Within(sim.Timeouts.Provision).Should(Happen())
		})

		By("restarting Karpenter")
		sim.KillController(ctx)
		sim.StartController(ctx)
		s.web.AwaitReady(ctx)
	},
}

var replacementStays = framework.Spec{
	ID:    "apiserver-12",
	Name:  "does not scale a static pool down while it creates the replacement of a drifted node",
	Needs: needs(fault.Spec{Type: fault.StaleWatch}, fault.Spec{Type: fault.SlowReply}), Since: "v1.8.0",
	Settings: staticPools, MaxNodes: 2, Takes: 3 * time.Minute,
	KnownBug: &steps.ScaleDownRace,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const recount = time.Minute // how often Karpenter counts a static pool's nodes unprompted
		pool := sim.NodePool(ctx, nodepool.Replicas(1))
		steps.AwaitNodes(ctx, sim, pool, 1)

		By("letting the news of the old node's DisruptionReason come late, and holding the command up for longer than a recount")
		sim.Inject(ctx, fault.Spec{Type: fault.StaleWatch, Requests: fault.Watches("nodeclaims"), Delay: seconds(2)})
		slow := sim.Inject(ctx, fault.Spec{Type: fault.SlowReply, Requests: drift.decisive, Count: 1, Delay: metav1.Duration{Duration: 2 * recount}})
		pool.Drift(ctx)
		sim.Await(ctx, slow.Onset, sim.Timeouts.Provision)
		// The command itself deletes nothing until it has the reply.
		sim.ExpectFixed(func(g Gomega) {
			g.Consistently(ctx, func() history.Moment { return pool.Claims().Deleted("a NodeClaim was deleted") }).
				Within(recount + sim.Timeouts.React).ShouldNot(Happen())
		})
	},
}

var consolidatesAfterEdit = framework.Spec{
	ID:    "apiserver-13",
	Name:  "consolidates as soon as its only pool is Ready again after an edit",
	Needs: append(needs(fault.Spec{Type: fault.SlowRequest}), provider.NamedSizes), Since: "v1.15.0", MaxNodes: 2, Takes: 4 * time.Minute,
	KnownBug: &framework.KnownBug{
		Problem: "After an edit of the only NodePool, consolidation may not start for five minutes.",
		Cause: "any edit makes the pool's Ready Unknown for a moment. If pkg/controllers/disruption/singlenodeconsolidation.go runs just then, " +
			"it finds no pool, and still marks the cluster as consolidated",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim)
		web, nodes := surplus.Oversized(ctx, sim, pool, 1)
		sim.Never(ctx, timing.Nomination+history.Skew, nodes[0].Touched)

		By("holding up the write that makes the pool Ready again, for two passes of the disruption loop")
		slow := sim.Inject(ctx, fault.Spec{
			Type: fault.SlowRequest, Requests: write(fault.VerbPatch, "nodepools/status", `"status":"True","type":"Ready"`), Delay: seconds(60),
		})
		pool.Edit(ctx, nodepool.Budget("1"))
		sim.Await(ctx, slow.Onset, sim.Timeouts.React)
		sim.Never(ctx, 2*timing.DisruptionLoop, nodes[0].Touched)
		slow.Lift(ctx)
		sim.Eventually(ctx, pool.Get).Should(HaveCondition("Ready", metav1.ConditionTrue))
		sim.ExpectFixed(func(g Gomega) { g.Eventually(ctx, nodes[0].Touched).Within(timing.SeveralLoops).Should(Happen()) })

		if !nodes[0].Touched().Happened() {
			By("editing the pool again")
			surplus.ExpectReplaced(ctx, sim, steps.Unblock(ctx, sim, pool, nodepool.Budget("2")), web, nodes...)
		}
	},
}

// countsPodOnce needs no fault: a finalizer keeps the pod for as long as a slow API server would.
var countsPodOnce = framework.Spec{
	ID:    "apiserver-14",
	Name:  "counts a pod as drained once, though it is still there at the next look, in legacy mode",
	Needs: append([]provider.Capability{provider.Metrics}, steps.NeedsUnhealthy...), Since: "v1.15.0", MaxNodes: 2, Takes: 2 * time.Minute,
	KnownBug: &framework.KnownBug{
		Problem: "karpenter_pods_drained_total counts a pod several times under legacy repair.",
		Cause:   "forceDelete in pkg/controllers/node/termination/terminator/eviction.go counts each deletion, and a pod that outlives the node's deadline is deleted on every pass",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		drained := func() float64 { return lo.Sum(sim.Metric(ctx, "pods_drained_total", nil)) }
		before := drained()
		_, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx), 1, workload.Unremovable())
		problem := steps.MakeUnhealthy(ctx, sim, nodes...)
		sim.Await(ctx, steps.PodDeleted(nodes[0]), problem.Toleration+sim.Timeouts.Provision)
		sim.Eventually(ctx, drained).Should(BeNumerically(">", before))
		sim.ExpectFixed(func(g Gomega) { g.Consistently(ctx, drained).Within(10 * timing.DrainPoll).Should(Equal(before + 1)) })
	},
}

var staysInitialized = framework.Spec{
	ID:    "apiserver-16",
	Name:  "keeps a NodeClaim initialized whose Node turns NotReady while its watch of NodeClaims is behind",
	Needs: needs(fault.Spec{Type: fault.StaleWatch}, fault.Spec{Type: fault.NotReady}), MaxNodes: 2, Takes: 2 * time.Minute,
	KnownBug: &framework.KnownBug{
		Problem: "A NodeClaim that is initialized turns uninitialized again, and the time that it was Ready is counted as negative.",
		Cause:   "Reconcile in pkg/controllers/nodeclaim/lifecycle/controller.go patches the whole list of conditions from its cache, with no optimistic lock",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.StartupTaint(steps.Warming))
		sim.Deploy(ctx, pool, workload.Replicas(2), workload.OnePerNode())
		control, node := pool.Nth(ctx, 1, sim.Timeouts.Provision), pool.Nth(ctx, 2, sim.Timeouts.Provision)
		sim.Eventually(ctx, pool.Machines).Within(sim.Timeouts.Provision).Should(HaveEach(
			HaveField("Claim()", HaveCondition(karpv1.ConditionTypeInitialized, metav1.ConditionUnknown, "StartupTaintsExist"))))
		initialized := HaveCondition(karpv1.ConditionTypeInitialized, metav1.ConditionTrue)
		warmAndFail := func(machine history.Machine) {
			steps.Warm(ctx, sim, machine)
			sim.Await(ctx, sim.Inject(ctx, fault.Spec{Type: fault.NotReady}, machine).Onset, sim.Timeouts.React)
		}

		By("letting a node fail just after its initialization")
		warmAndFail(control)
		sim.Consistently(ctx, control.Claim).Within(sim.Timeouts.React).Should(initialized)

		By("doing the same before Karpenter has heard of that initialization")
		sim.Inject(ctx, fault.Spec{Type: fault.StaleWatch, Requests: fault.Watches("nodeclaims"), Delay: seconds(30)})
		warmAndFail(node)
		sim.ExpectFixed(func(g Gomega) { g.Consistently(ctx, node.Claim).Within(sim.Timeouts.React).Should(initialized) })
	},
}

var evictionNotRetried = framework.KnownBug{
	Problem: "A pod whose eviction is answered with a conflict is never evicted, so its node stays.",
	Cause:   "Queue.Reconcile in pkg/controllers/node/termination/terminator/eviction.go gives up, but keeps the pod in its set, so Add passes over it",
	FixedIn: "v1.15.0",
}

// lostEviction ends a spec as not proved if a conflict has happened to hit an eviction of a release that never tries again.
func lostEviction(sim *framework.Sandbox) bool {
	eviction, found := lo.Find(sim.History.Requests(), func(r provider.Request) bool {
		return r.Resource == "pods/eviction" && r.Code == http.StatusConflict
	})
	if !found || !sim.KarpenterBefore(evictionNotRetried.FixedIn) {
		return false
	}
	sim.LostRace(evictionNotRetried, fmt.Sprintf("%s met a conflict", eviction))
	return true
}
