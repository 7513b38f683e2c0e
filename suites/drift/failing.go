package drift

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

// failingSpecs are about replacements that do not come up. The old node and its pods must not suffer for it.
func failingSpecs() []framework.Spec {
	return []framework.Spec{neverRegisters("", steps.HoldByFault), neverRegisters("by-admission", steps.HoldByAdmission), neverInitializes, noCapacity, fullReservation}
}

// expectGivingUp expects Karpenter to wait its time for a replacement, and then to put the old node back into service.
func expectGivingUp(ctx context.Context, sim *framework.Sandbox, old history.Machine) {
	GinkgoHelper()
	tainted := sim.AwaitDue(ctx, old.Tainted, old.Drifted(), 0, chosenWithin)

	By("waiting for Karpenter to give up")
	sim.AwaitDue(ctx, old.Untainted, tainted, timing.ReplacementTimeout, timing.ReplacementPoll)
	Eventually(ctx, old.Claim).ShouldNot(HaveCondition(karpv1.ConditionTypeDisruptionReason, metav1.ConditionTrue))
	sim.Never(ctx, timing.SeveralLoops, old.Deleted, steps.PodDeleted(old))
}

func neverRegisters(variant string, hold steps.Hold) framework.Spec {
	return framework.Spec{
		ID: "drift-08", Variant: variant,
		Name:  "keeps a drifted node, and untaints it after ten minutes, when its replacement never registers" + hold.Phrase,
		Needs: hold.Needs, MaxNodes: 3, Takes: 12*time.Minute + 30*time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			old := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]

			By("drifting the pool while no node can register")
			hold.Begin(ctx, sim)
			expectDrift(ctx, sim, old, pool.Drift(ctx), "NodePoolDrifted")
			expectGivingUp(ctx, sim, old)

			replacement := pool.Nth(ctx, 2, 0)
			Expect(replacement.Launched()).To(Happen())
			Expect(replacement.Registered()).NotTo(Happen())
		},
	}
}

var neverInitializes = framework.Spec{
	ID:       "drift-09",
	Name:     "keeps a drifted node, untainted after ten minutes, and also its replacement, when that never initializes",
	MaxNodes: 3, Takes: 17 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		old := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]

		By("giving the pool a startup taint that nothing removes")
		expectDrift(ctx, sim, old, pool.Edit(ctx, nodepool.StartupTaint(steps.Warming)), "NodePoolDrifted")
		expectGivingUp(ctx, sim, old)

		By("outlasting the registration timeout, which does not apply to a registered node")
		stuck := pool.Nth(ctx, 2, 0)
		sim.Never(ctx, time.Until(stuck.Created().At.Add(timing.RegistrationTimeout+2*sim.Timeouts.React)), stuck.Touched, old.Deleted)
		Expect(stuck.Registered()).To(Happen())
		Expect(stuck.Claim()).To(HaveCondition(karpv1.ConditionTypeInitialized, metav1.ConditionUnknown, "StartupTaintsExist"))
	},
}

var noCapacity = framework.Spec{
	ID:    "drift-14",
	Name:  "drops an attempt at once when the replacement finds no capacity, and tries again",
	Needs: []provider.Capability{provider.Injects(fault.InsufficientCapacity)}, MaxNodes: 2, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const refusals = 3
		pool := sim.NodePool(ctx)
		web := sim.Deploy(ctx, pool)
		old := web.AwaitReady(ctx)[0]

		By("drifting the pool while the cloud refuses a few launches")
		sim.Inject(ctx, fault.Spec{Type: fault.InsufficientCapacity, Count: refusals})
		drifted := expectDrift(ctx, sim, old, pool.Drift(ctx), "NodePoolDrifted")
		sim.AwaitDue(ctx, old.Tainted, drifted, 0, chosenWithin)
		refused := pool.Nth(ctx, 2, sim.Timeouts.React)
		sim.AwaitDue(ctx, old.Untainted, sim.Await(ctx, refused.Deleted, sim.Timeouts.React), 0, timing.ReplacementPoll)

		replacement := expectReplacement(ctx, sim, web, old)
		Expect(replacement).To(Equal(pool.Nth(ctx, refusals+2, 0)))
		Expect(old.NodeChanges().Onsets("tainted", history.Tainted(karpv1.DisruptedTaintKey))).To(HaveLen(refusals + 1))
		Expect(steps.PodDeleted(old)()).To(ComeAfter(replacement.Initialized()))
	},
}

var fullReservation = framework.Spec{
	ID: "drift-14", Variant: "full-reservation",
	Name:  "keeps a drifted node that fills the pool's only reservation, until TerminateFirstDrift lets it be deleted first",
	Needs: []provider.Capability{provider.NamedSizes, provider.ThreeZones, provider.Reservations, provider.Restarts},
	Since: "v1.15.0", Disruptive: true, MaxNodes: 1, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		only := provider.Reservation{ID: sim.NewName("reservation"), InstanceType: sim.Provider.Sizes.Small, Zone: sim.Provider.Zones[0], Count: 1}
		class := sim.NewNodeClass(ctx, func(class *unstructured.Unstructured) { sim.Provider.Details.Reserve(class, only) })
		pool := sim.NodePool(ctx, nodepool.Class(class), nodepool.CapacityTypes(karpv1.CapacityTypeReserved))
		web := sim.Deploy(ctx, pool)
		old := web.AwaitReady(ctx)[0]
		expectDrift(ctx, sim, old, pool.Drift(ctx), "NodePoolDrifted")
		sim.Never(ctx, timing.SeveralLoops, old.Touched)

		By("turning the gate on")
		sim.KillController(ctx)
		started := sim.StartController(ctx, func(settings *provider.Settings) { settings.FeatureGates["TerminateFirstDrift"] = true })
		sim.AwaitDue(ctx, old.Deleted, started, 0, timing.DisruptionLoop)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, old)
		Expect(web.AwaitReady(ctx)[0].Created()).To(ComeAfter(old.Deleted()))
		Expect(old.DisruptionReasons()).To(ConsistOf(karpv1.DisruptionReasonDrifted))
	},
}
