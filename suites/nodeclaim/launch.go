package nodeclaim

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// launchSpecs are about a Create that fails.
func launchSpecs() []framework.Spec {
	return []framework.Spec{
		missingClass, unreadyClass, noCapacity,
		failsForAWhile("plain-error", "LaunchFailed", ""),
		failsForAWhile("provider-reason", "QuotaExceeded", "QuotaExceeded"),
		keepsFailing,
	}
}

// longestLaunchPause is where the back-off after a failed launch ends. It doubles from one second.
const longestLaunchPause = time.Minute

var failingCreate = fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.Create}}

// expectRefusal expects a NodeClaim to be deleted on the first answer to Create.
func expectRefusal(ctx context.Context, sim *framework.Sandbox, machine history.Machine, answers ...provider.Result) {
	GinkgoHelper()
	sim.AwaitDue(ctx, machine.Gone, machine.Created(), 0, 0)
	Expect(machine.Launched()).NotTo(Happen())
	Eventually(ctx, func() []provider.Call { return machine.Calls(fault.Create) }).Should(HaveEach(HaveField("Result", BeElementOf(answers))))
}

var missingClass = framework.Spec{
	ID: "nodeclaim-06", Variant: "missing",
	Name:  "deletes a NodeClaim at once when its NodeClass does not exist",
	Needs: []provider.Capability{provider.LogsCalls}, MaxNodes: 1, Takes: 30 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		machine := sim.NodeClaim(ctx, usingClass(sim.NewName("absent")))
		expectRefusal(ctx, sim, machine, provider.InsufficientCapacity, provider.NodeClassNotReady)
	},
}

var unreadyClass = framework.Spec{
	ID: "nodeclaim-06", Variant: "not-ready",
	Name:  "deletes a NodeClaim at once when its NodeClass is not Ready",
	Needs: []provider.Capability{provider.BreaksNodeClass, provider.LogsCalls}, MaxNodes: 1, Takes: 30 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		class := sim.NewNodeClass(ctx, func(class *unstructured.Unstructured) { sim.Provider.Details.BreakNodeClass(class, true) })
		Eventually(ctx, func() (client.Object, error) {
			return class, sim.Client.Get(ctx, client.ObjectKeyFromObject(class), class)
		}).Should(HaveCondition("Ready", metav1.ConditionFalse))

		expectRefusal(ctx, sim, sim.NodeClaim(ctx, usingClass(class.GetName())), provider.NodeClassNotReady)
	},
}

var noCapacity = framework.Spec{
	ID:    "nodeclaim-13",
	Name:  "deletes a NodeClaim at once for lack of capacity, tells its pod, and makes another",
	Needs: []provider.Capability{provider.Injects(fault.InsufficientCapacity), provider.LogsCalls},
	Since: "v1.15.0", MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		sim.Inject(ctx, fault.Spec{Type: fault.InsufficientCapacity, Count: 1})
		web := sim.Deploy(ctx, pool)

		refused := pool.Nth(ctx, 1, sim.Timeouts.Provision)
		expectRefusal(ctx, sim, refused, provider.InsufficientCapacity)
		Eventually(ctx, refused.Events).Should(HaveEvent("InsufficientCapacityError"))
		Eventually(ctx, web.Events).Should(HaveEvent("InsufficientCapacityError", refused.Name))

		next := pool.Nth(ctx, 2, sim.Timeouts.Provision)
		Expect(next.Created()).To(BeDue(refused.Deleted(), 0, timing.PodRecheck+timing.BatchIdle+sim.Timeouts.React))
		Expect(web.AwaitReady(ctx)).To(ConsistOf(next))
	},
}

func failsForAWhile(variant, wantReason, providerReason string) framework.Spec {
	return framework.Spec{
		ID: "nodeclaim-14", Variant: variant,
		Name:  "shows a failed launch as " + wantReason + ", and launches the same NodeClaim when Create works again",
		Needs: []provider.Capability{provider.Injects(fault.APIError), provider.LogsCalls}, MaxNodes: 1, Takes: time.Minute, Disruptive: true,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			failure := failingCreate
			failure.Count, failure.Reason = 3, providerReason
			sim.Inject(ctx, failure)

			machine := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]
			Expect(pool.EverLaunched()).To(ConsistOf(machine))
			Expect(machine.ClaimChanges().Until(machine.Launched()).Last()).To(HaveCondition(karpv1.ConditionTypeLaunched, metav1.ConditionUnknown, wantReason))
			results := lo.Map(machine.Calls(fault.Create), func(call provider.Call, _ int) provider.Result { return call.Result })
			Expect(results).To(HaveExactElements(provider.Failed, provider.Failed, provider.Failed, provider.OK))
		},
	}
}

var keepsFailing = framework.Spec{
	ID:    "nodeclaim-15",
	Name:  "backs off to a minute while Create keeps failing, and deletes the NodeClaim at the first attempt after five",
	Needs: []provider.Capability{provider.Injects(fault.APIError), provider.LogsCalls},
	Since: "v1.7.0", MaxNodes: 1, Takes: 6*time.Minute + 30*time.Second, Disruptive: true,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sim.Inject(ctx, failingCreate)
		machine := sim.NodeClaim(ctx)

		deleted := sim.AwaitDue(ctx, machine.Deleted, machine.Created(), timing.LaunchTimeout, longestLaunchPause)
		sim.AwaitGone(ctx, sim.Timeouts.React, machine)
		Expect(machine.Launched()).NotTo(Happen())

		attempts := lo.Filter(machine.Calls(fault.Create), func(call provider.Call, _ int) bool { return call.At.Before(deleted.Earliest.Add(-history.Skew)) })
		Expect(lo.LastOrEmpty(attempts).At).To(BeTemporally("<", machine.Created().At.Add(timing.LaunchTimeout+history.Skew)), "the last attempt that left the NodeClaim")
		// The first pauses are cut short by the NodeClaim's own changes.
		pause := func(length time.Duration) OmegaMatcher {
			return BeNumerically("~", length+sim.Timeouts.React/2, sim.Timeouts.React/2)
		}
		pauses := lo.DropWhile(steps.Pauses(attempts), func(p time.Duration) bool { return p < 16*time.Second })
		Expect(lo.Subset(pauses, 0, 4)).To(HaveExactElements(pause(16*time.Second), pause(32*time.Second), pause(longestLaunchPause), pause(longestLaunchPause)))
	},
}
