package repair

import (
	"context"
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
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
)

const (
	// rebootAcceptance is how long the cloud has to accept a reboot, and rebootRetry the longest pause between attempts.
	rebootAcceptance = 5 * time.Minute
	rebootRetry      = time.Minute
	// rebootRecovery is how long the node then has to return.
	rebootRecovery = 20 * time.Minute
)

var rebootErrors = fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.Reboot}}

// rebootFailure is a way in which a reboot fails, and what Karpenter makes of it.
type rebootFailure struct {
	variant, phrase string
	fault           fault.Spec
	// The node is given up that long after the first call of Reboot.
	after, margin time.Duration
	// message is part of the event, and result the label of the metric.
	message, result string
}

func rebootFailureSpecs() []framework.Spec {
	failures := []rebootFailure{{
		variant: "refused", phrase: "at once if the cloud refuses its reboot for good",
		fault:   fault.Spec{Type: fault.RebootFails, Reboot: fault.RebootRefused},
		message: "rejected", result: "provider_error",
	}, {
		variant: "not-implemented", phrase: "at once if the provider cannot reboot",
		fault:   fault.Spec{Type: fault.RebootFails, Reboot: fault.RebootNotImplemented},
		message: "not implemented", result: "provider_error",
	}, {
		variant: "never-accepted", phrase: "after five minutes of errors from the cloud",
		fault: rebootErrors, after: rebootAcceptance - history.Skew, margin: rebootRetry,
		message: "issuance timeout", result: "provider_error",
	}, {
		variant: "never-returns", phrase: "that is not back twenty minutes after its reboot",
		fault: fault.Spec{Type: fault.RebootFails, Reboot: fault.RebootHangs}, after: rebootRecovery - history.Skew, margin: rebootPoll + history.Skew,
		message: "did not recover", result: "recovery_timeout",
	}}
	specs := lo.Map(failures, func(failure rebootFailure, _ int) framework.Spec { return failure.spec() })
	return inMode(repairmode.Default, append(specs, rebootRetried, rebootWithoutNode, unreadableBound)...)
}

func rebootsEndedAs(ctx context.Context, sim *framework.Sandbox, result string) func() float64 {
	return func() float64 {
		return lo.Sum(sim.Metric(ctx, "nodes_reboots_total", map[string]string{"result": result}))
	}
}

func (f rebootFailure) spec() framework.Spec {
	return framework.Spec{
		ID: "repair-23", Variant: f.variant,
		Name:     "deletes a node " + f.phrase,
		Needs:    needsRebootsAnd(provider.Injects(f.fault.Type), provider.LogsCalls, provider.Metrics),
		MaxNodes: 1, Takes: f.after + 4*time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			// The pod stays to the end, so that nothing is launched for it before the node is given up.
			web, policy := sim.Deploy(ctx, sim.NodePool(ctx), workload.DoNotDisrupt(), workload.StayOnUnreadyNodes()), rebootPolicy(sim)
			Expect(policy.DrainBound).NotTo(BeNil(), "this spec needs a reboot policy with a drain bound")
			node := web.AwaitReady(ctx)[0]
			failures := rebootsEndedAs(ctx, sim, f.result)
			before := failures()
			sim.Inject(ctx, f.fault, node)

			r := callForReboot(ctx, sim, node, policy, untilReboot)
			Eventually(ctx, node.Calls).WithArguments(fault.Reboot).Within(*policy.DrainBound + sim.Timeouts.React).ShouldNot(BeEmpty())
			sim.AwaitDue(ctx, node.Deleted, history.OfCall(node.Calls(fault.Reboot)[0]), f.after, f.margin)
			Eventually(ctx, func() history.Events { return node.Events().Saying("RebootFailed", f.message) }).
				Should(ContainElement(HaveField("Object.Type", corev1.EventTypeWarning)))
			Eventually(ctx, failures).Should(Equal(before + 1))
			expectDrainBound(node, *policy.DrainBound)

			sim.AwaitGone(ctx, *policy.DrainBound+sim.Timeouts.Terminate, node)
			Expect(r.succeeded()).NotTo(Happen())
			Expect(web.AwaitReady(ctx)).NotTo(ContainElement(node))
		},
	}
}

var rebootRetried = framework.Spec{
	ID: "repair-23", Variant: "passing-errors",
	Name:  "keeps a node whose reboot the cloud accepts after a few errors",
	Needs: needsRebootsAnd(provider.Injects(fault.APIError), provider.Metrics), MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		node := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]
		successes := rebootsEndedAs(ctx, sim, "succeeded")
		before := successes()
		passing := rebootErrors
		passing.Count = 3
		injection := sim.Inject(ctx, passing, node)

		callForReboot(ctx, sim, node, rebootPolicy(sim), untilReboot).expectBack(ctx, sim)
		Expect(injection.Hits()).To(HaveLen(int(passing.Count)))
		Expect(bootIDs(node)).To(HaveLen(2))
		Eventually(ctx, successes).Should(Equal(before + 1))
	},
}

var rebootWithoutNode = framework.Spec{
	ID: "repair-23", Variant: "node-gone",
	Name:  "deletes a NodeClaim twenty minutes after its reboot, though its Node was removed meanwhile",
	Needs: needsRebootsAnd(provider.Injects(fault.RebootFails)), MaxNodes: 1, Takes: rebootRecovery + 3*time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx), 1)
		steps.Vacate(ctx, sim, web)
		node := nodes[0]
		sim.Inject(ctx, fault.Spec{Type: fault.RebootFails, Reboot: fault.RebootHangs}, node)
		issued := sim.Await(ctx, callForReboot(ctx, sim, node, rebootPolicy(sim)).issued, rebootPoll+sim.Timeouts.React)

		By("removing the Node behind Karpenter's back")
		framework.Edit(ctx, sim, node.Node(), func(node *corev1.Node) { node.Finalizers = nil })
		sim.Delete(ctx, node.Node())
		sim.AwaitDue(ctx, node.Deleted, issued, rebootRecovery-history.Skew, rebootPoll+history.Skew)
		Eventually(ctx, func() history.Events { return node.Events().Saying("RebootFailed", "did not recover") }).ShouldNot(BeEmpty())
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
	},
}

var unreadableBound = framework.Spec{
	ID: "repair-23", Variant: "unreadable-bound",
	Name:  "calls off a reboot whose drain bound has been made unreadable, and keeps the node",
	Needs: needsRebootsAnd(provider.BoundsRebootDrain), MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		node := sim.Deploy(ctx, sim.NodePool(ctx), workload.DoNotDisrupt(), workload.Grace(0)).AwaitReady(ctx)[0]
		r := callForReboot(ctx, sim, node, rebootPolicy(sim))
		Eventually(ctx, node.Node).Should(HaveTaint(karpv1.RebootingTaintKey))

		spoilt := sim.Annotate(ctx, node.Claim(), karpv1.RebootTerminationGracePeriodAnnotationKey, "soon")
		sim.AwaitDue(ctx, func() history.Moment { return r.reached(karpv1.RebootReasonFailed) }, spoilt, 0, rebootPoll)
		Eventually(ctx, func() history.Events { return node.Events().Saying("RebootFailed", "invalid reboot request") }).ShouldNot(BeEmpty())
		Eventually(ctx, node.Node).ShouldNot(HaveTaint(karpv1.RebootingTaintKey))
		sim.Never(ctx, sim.Timeouts.React, node.Deleted, r.issued)
	},
}
