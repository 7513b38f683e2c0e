package repair

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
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
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

const (
	// rebootPoll is how often a reboot looks at its drain and at its node.
	rebootPoll = 15 * time.Second
	// rebootsBeforeReplacement is how often a node is rebooted before Karpenter gives up on it.
	rebootsBeforeReplacement = 2
)

func needsRebootsAnd(more ...provider.Capability) []provider.Capability {
	return append([]provider.Capability{provider.Reboots, provider.Injects(fault.NodeCondition)}, more...)
}

func rebootSpecs() []framework.Spec {
	return append(inMode(repairmode.Default, curedByReboot, rebootTimed, emptyNodeReboot, rebootAcrossRestart, incurable, oneRebootAtATime),
		repairmode.Legacy.Only(legacyNeverReboots))
}

// reboot is the nth reboot of a node. The first is 1.
type reboot struct {
	node history.Machine
	nth  int
}

// requested is when Karpenter decided on it, issued when the cloud had accepted it, and succeeded when the node was back.
func (r reboot) requested() history.Moment { return r.reached(karpv1.RebootReasonRequested) }
func (r reboot) issued() history.Moment    { return r.reached(karpv1.RebootReasonIssued) }
func (r reboot) succeeded() history.Moment { return r.reached(karpv1.RebootReasonSucceeded) }

func (r reboot) reached(phase string) history.Moment {
	what := fmt.Sprintf("reboot %d of %s reached %s", r.nth, r.node, phase)
	onsets := r.node.ClaimChanges().Onsets(what, func(claim *karpv1.NodeClaim) bool {
		return history.ClaimCondition(claim, karpv1.ConditionTypeRebooting).Reason == phase
	})
	return lo.NthOr(onsets, r.nth-1, history.Moment{What: what})
}

// callForReboot gives a node the condition of a reboot policy, and waits for Karpenter to decide on the reboot.
func callForReboot(ctx context.Context, sim *framework.Sandbox, node history.Machine, policy provider.RepairPolicy, edits ...func(*fault.Spec)) reboot {
	GinkgoHelper()
	problem, first := inject(ctx, sim, node, policy, edits...), reboot{node, 1}
	sim.AwaitDue(ctx, first.requested, problem.Reported, problem.Toleration, timing.DisruptionLoop)
	return first
}

func rebootPolicy(sim *framework.Sandbox) provider.RepairPolicy {
	policy, _ := sim.Provider.OwnRepair(true)
	return policy
}

// expectBack waits for a reboot to succeed, and expects the node to be in service again.
func (r reboot) expectBack(ctx context.Context, sim *framework.Sandbox) {
	GinkgoHelper()
	sim.Await(ctx, r.succeeded, sim.Timeouts.Provision+rebootPoll)
	Expect(r.node.Claim()).To(HaveCondition(karpv1.ConditionTypeRebooting, metav1.ConditionFalse, karpv1.RebootReasonSucceeded))
	Eventually(ctx, r.node.Claim).Should(HaveCondition(karpv1.ConditionTypeInitialized, metav1.ConditionTrue))
	Eventually(ctx, r.node.Node).ShouldNot(HaveTaint(karpv1.RebootingTaintKey))
	Expect(r.node.Deleted()).NotTo(Happen())
}

func bootIDs(node history.Machine) []string {
	return lo.Uniq(lo.FilterMap(node.NodeChanges(), func(change history.Change[*corev1.Node], _ int) (string, bool) {
		return change.Object.Status.NodeInfo.BootID, change.Object.Status.NodeInfo.BootID != ""
	}))
}

var rebootTimed = framework.Spec{
	ID: "repair-15", Variant: "metrics",
	Name:  "counts a reboot that succeeds, and times it from the decision and from the cloud's answer",
	Needs: needsRebootsAnd(provider.Metrics), MaxNodes: 1, Takes: 4 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		node := sim.Deploy(ctx, sim.NodePool(ctx), workload.SlowToStop(20*time.Second)).AwaitReady(ctx)[0]
		succeeded := rebootsEndedAs(ctx, sim, "succeeded")
		count, before := succeeded(), sim.Scrape(ctx)
		r := callForReboot(ctx, sim, node, rebootPolicy(sim), untilReboot)
		sim.Await(ctx, r.issued, sim.Timeouts.Terminate)
		r.expectBack(ctx, sim)

		Eventually(ctx, succeeded).Should(Equal(count + 1))
		for name, since := range map[string]history.Moment{"nodes_reboot_duration_seconds": r.requested(), "nodes_reboot_recovery_duration_seconds": r.issued()} {
			Eventually(ctx, func() float64 { return sim.Scrape(ctx).Sum(name, nil) - before.Sum(name, nil) }).
				Should(BeNumerically("~", r.succeeded().At.Sub(since.At).Seconds(), 2*history.Skew.Seconds()), "the seconds in %s", name)
		}
	},
}

var curedByReboot = framework.Spec{
	ID:    "repair-15",
	Name:  "fences, drains and reboots a node in place, and launches nothing for its pod",
	Needs: needsRebootsAnd(), MaxNodes: 1, Takes: 4 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, policy := sim.NodePool(ctx), rebootPolicy(sim)
		web := sim.Deploy(ctx, pool)
		node := web.AwaitReady(ctx)[0]
		pod, firstBoot := web.Pods()[0], node.Node().Status.NodeInfo.BootID

		r := callForReboot(ctx, sim, node, policy, untilReboot)
		sim.AwaitDue(ctx, steps.PodDeleted(node), r.requested(), 0, 0)
		sim.AwaitDue(ctx, r.issued, r.requested(), timing.MinimumDrain, rebootPoll)
		Expect(web.Changes().Named(pod.Name).Last()).To(Satisfy(history.Evicted))
		r.expectBack(ctx, sim)

		By("checking that the node was fenced and uninitialized until its new boot")
		booted := node.NodeChanges().Since(node.Initialized()).First("the node reported a new boot", func(n *corev1.Node) bool {
			return n.Status.NodeInfo.BootID != firstBoot
		})
		Expect(r.succeeded()).To(BeDue(booted, 0, rebootPoll+sim.Timeouts.React))
		fenced := node.NodeChanges().First("the node was fenced", history.Tainted(karpv1.RebootingTaintKey))
		Expect(steps.PodDeleted(node)()).To(ComeAfter(fenced))
		Expect(node.NodeChanges().Since(fenced).Until(booted)).To(HaveEach(HaveField("Object", HaveTaint(karpv1.RebootingTaintKey))))
		Expect(node.NodeChanges().Since(booted)[0].Object.Labels).NotTo(HaveKey(karpv1.NodeInitializedLabelKey))
		Expect(node.ClaimChanges().Since(r.issued()).Until(r.succeeded())).To(HaveEach(HaveField("Object", And(
			HaveCondition(karpv1.ConditionTypeInitialized, metav1.ConditionUnknown),
			HaveCondition(karpv1.ConditionTypeDisruptionReason, metav1.ConditionTrue, string(karpv1.DisruptionReasonUnhealthy)),
		))))
		Eventually(ctx, node.Events).Should(HaveEvent("RebootObserved"))

		Expect(web.AwaitReady(ctx)).To(ConsistOf(node))
		sim.Never(ctx, policy.Toleration+2*timing.DisruptionLoop, reboot{node, 2}.requested, node.Tainted)
		Expect(node.Claim()).NotTo(Satisfy(history.Disrupting))
		Expect(pool.EverLaunched()).To(ConsistOf(node))
	},
}

var emptyNodeReboot = framework.Spec{
	ID: "repair-15", Variant: "empty",
	Name:  "waits out the minimum drain before it reboots a node that has no pods",
	Needs: needsRebootsAnd(provider.LogsCalls), MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx), 1)
		steps.Vacate(ctx, sim, web)

		r := callForReboot(ctx, sim, nodes[0], rebootPolicy(sim), untilReboot)
		// The condition's own timestamp is what the drain counts from.
		sim.AwaitDue(ctx, r.issued, r.node.Became(karpv1.ConditionTypeRebooting, metav1.ConditionTrue), timing.MinimumDrain, 0)
		r.expectBack(ctx, sim)
		Expect(r.node.Calls(fault.Reboot)).NotTo(BeEmpty())
		Expect(bootIDs(r.node)).To(HaveLen(2))
	},
}

var rebootAcrossRestart = framework.Spec{
	ID: "repair-15", Variant: "restart",
	Name:  "sees a reboot through after a restart, even with repair switched off, and does not repeat it",
	Needs: needsRebootsAnd(provider.Restarts), Disruptive: true, MaxNodes: 1, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web := sim.Deploy(ctx, sim.NodePool(ctx))
		r := callForReboot(ctx, sim, web.AwaitReady(ctx)[0], rebootPolicy(sim), untilReboot)
		sim.Await(ctx, r.issued, rebootPoll+sim.Timeouts.React)

		By("restarting the controller while the node boots")
		sim.KillController(ctx)
		Expect(r.succeeded()).NotTo(Happen())
		sim.StartController(ctx, func(settings *provider.Settings) { settings.FeatureGates["NodeRepair"] = false })

		r.expectBack(ctx, sim)
		Expect(web.AwaitReady(ctx)).To(ConsistOf(r.node))
		Expect(bootIDs(r.node)).To(HaveLen(2))
	},
}

var legacyNeverReboots = framework.Spec{
	ID: "repair-15", Variant: "legacy",
	Name:  "ignores a reboot policy in legacy mode, also when it counts unhealthy nodes",
	Since: "v1.15.0", Needs: needsRebootsAnd(provider.RepairsOwnCondition), MaxNodes: 2, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		_, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx), 2)
		ignored := inject(ctx, sim, nodes[0], rebootPolicy(sim))
		sim.Never(ctx, ignored.Toleration+2*timing.DisruptionLoop, nodes[0].Touched, blocked(nodes[0]))

		problem := steps.MakeUnhealthy(ctx, sim, nodes[1])
		repairmode.Legacy.ExpectRepair(ctx, sim, nodes[1], problem.Reported, problem.Toleration)
		Expect(bootIDs(nodes[0])).To(HaveLen(1))
	},
}

var incurable = framework.Spec{
	ID:    "repair-16",
	Name:  "reboots a node twice and then replaces it, counting the toleration anew from the end of each reboot",
	Needs: needsRebootsAnd(), MaxNodes: 2, Takes: 5 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web, policy := sim.Deploy(ctx, sim.NodePool(ctx)), rebootPolicy(sim)
		node := web.AwaitReady(ctx)[0]
		first, second := callForReboot(ctx, sim, node, policy), reboot{node, rebootsBeforeReplacement}

		oneReboot := rebootPoll + sim.Timeouts.Provision + rebootPoll
		sim.AwaitDue(ctx, second.requested, sim.Await(ctx, first.succeeded, oneReboot), policy.Toleration, timing.DisruptionLoop)
		sim.AwaitDue(ctx, node.Tainted, sim.Await(ctx, second.succeeded, oneReboot), policy.Toleration, timing.DisruptionLoop)

		sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, node)
		Expect(bootIDs(node)).To(HaveLen(1 + rebootsBeforeReplacement))
		Expect(node.Deleted()).To(ComeAfter(web.AwaitReady(ctx)[0].Initialized()))
		repairmode.Default.ExpectRepairedOnly(sim, node)
	},
}

var oneRebootAtATime = framework.Spec{
	ID:    "repair-18",
	Name:  "reboots two of ten nodes one after the other under a budget of 1",
	Needs: needsRebootsAnd(), MaxNodes: 10, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, policy := sim.NodePool(ctx, nodepool.Budget("0")), rebootPolicy(sim)
		web, nodes := steps.Fill(ctx, sim, pool, 10)
		first, second := reboot{nodes[7], 1}, reboot{nodes[2], 1}
		inject(ctx, sim, first.node, policy, untilReboot)
		sim.Never(ctx, history.Skew, first.requested)
		inject(ctx, sim, second.node, policy, untilReboot)
		sim.Never(ctx, policy.Toleration+timing.DisruptionLoop, first.requested, second.requested)

		By("raising the budget from 0 to 1")
		sim.AwaitDue(ctx, first.requested, pool.Edit(ctx, nodepool.Budget("1")), 0, timing.DisruptionLoop)
		first.expectBack(ctx, sim)
		Expect(sim.AwaitDue(ctx, second.requested, first.succeeded(), 0, timing.DisruptionLoop)).To(ComeAfter(first.succeeded()))
		second.expectBack(ctx, sim)

		Expect(web.AwaitReady(ctx)).To(ConsistOf(nodes))
		Expect(pool.EverLaunched()).To(ConsistOf(nodes))
		repairmode.Default.ExpectRepairedOnly(sim, first.node, second.node)
	},
}
