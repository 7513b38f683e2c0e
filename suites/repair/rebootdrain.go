package repair

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// rebootDrainSpecs are about how long pods may hold up a reboot. Those that outlast that stay on the node through it.
func rebootDrainSpecs() []framework.Spec {
	specs := []framework.Spec{rebootWithoutDrain, rebootUnderPoolBound, rebootWithoutBound}
	for _, blocker := range blockers {
		specs = append(specs, rebootUnderPod(blocker))
	}
	return inMode(repairmode.Default, specs...)
}

// expectPodRides expects a reboot to be issued that long after it was requested, and the node's pod to live through it.
func (r reboot) expectPodRides(ctx context.Context, sim *framework.Sandbox, web *framework.Workload, bound time.Duration) {
	GinkgoHelper()
	sim.AwaitDue(ctx, r.issued, r.requested(), bound, 0)
	r.expectBack(ctx, sim)
	Expect(bootIDs(r.node)).To(HaveLen(2))
	Expect(web.AwaitReady(ctx)).To(ConsistOf(r.node))
	Expect(steps.PodDeleted(r.node)()).NotTo(Happen())
}

func rebootUnderPod(blocker steps.Blocker) framework.Spec {
	return framework.Spec{
		ID: "repair-17", Variant: blocker.Variant,
		Name:  "reboots once the drain bound has passed, and leaves in place " + blocker.Phrase,
		Needs: needsRebootsAnd(provider.BoundsRebootDrain), MaxNodes: 1, Takes: 4 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			web, policy := sim.Deploy(ctx, sim.NodePool(ctx)), rebootPolicy(sim)
			node := web.AwaitReady(ctx)[0]
			release := blocker.Block(ctx, sim, web)

			callForReboot(ctx, sim, node, policy, untilReboot).expectPodRides(ctx, sim, web, *policy.DrainBound)

			By("unprotecting the pod, whose eviction must have been called off")
			release()
			sim.Never(ctx, 2*timing.EvictionRetry, steps.PodDeleted(node))
		},
	}
}

var rebootWithoutDrain = framework.Spec{
	ID: "repair-17", Variant: "forceful",
	Name:     "reboots at once and evicts nothing when the drain bound is 0",
	Settings: testPolicies, Needs: needsRebootsAnd(provider.Restarts), MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web := sim.Deploy(ctx, sim.NodePool(ctx))
		callForReboot(ctx, sim, web.AwaitReady(ctx)[0], forcefulReboot, untilReboot).expectPodRides(ctx, sim, web, 0)
	},
}

var rebootUnderPoolBound = framework.Spec{
	ID: "repair-17", Variant: "pool-bound",
	Name:     "bounds the drain before a reboot by the pool's terminationGracePeriod where the policy has no bound",
	Settings: testPolicies, Needs: needsRebootsAnd(provider.Restarts), MaxNodes: 1, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		// Just past a poll, so that waiting for the next one would show.
		const bound = 2*rebootPoll + 2*time.Second
		web := sim.Deploy(ctx, sim.NodePool(ctx, nodepool.TerminationGracePeriod(bound)), workload.DoNotDisrupt())
		callForReboot(ctx, sim, web.AwaitReady(ctx)[0], unboundedReboot, untilReboot).expectPodRides(ctx, sim, web, bound)
	},
}

var rebootWithoutBound = framework.Spec{
	ID: "repair-17", Variant: "unbounded",
	Name:     "lets a slow pod stop before a reboot that nothing bounds, and does not count that against the cloud",
	Settings: testPolicies, Needs: needsRebootsAnd(provider.Restarts), MaxNodes: 1, Takes: 8 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const stopping = rebootAcceptance + 2*rebootPoll
		pod := sim.Pod(ctx, sim.NodePool(ctx), workload.SlowToStop(stopping))
		r := callForReboot(ctx, sim, pod.AwaitReady(ctx)[0], unboundedReboot, untilReboot)

		stopped := sim.AwaitDue(ctx, func() history.Moment { return pod.Changes().Gone("the pod was gone") }, r.requested(), stopping, 0)
		sim.AwaitDue(ctx, r.issued, stopped, 0, rebootPoll)
		r.expectBack(ctx, sim)
	},
}
