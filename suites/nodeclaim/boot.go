package nodeclaim

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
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
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// bootSpecs are about instances that are launched and then slow, or unable, to become nodes.
func bootSpecs() []framework.Spec {
	return []framework.Spec{
		neverRegisters("never", steps.HoldByFault), neverRegisters("by-admission", steps.HoldByAdmission),
		registersLate("let-through", steps.HoldByFault, framework.Smoke), registersLate("let-through-by-admission", steps.HoldByAdmission),
		deletedWhileBooting,
		delayed("startup-taint", "a startup taint", "StartupTaintsExist", fault.KeepsStartupTaint),
		delayed("not-ready", "a kubelet that is not Ready", "NodeNotReady", fault.NeverReady),
		delayed("missing-resource", "a missing extended resource", "ResourceNotRegistered", fault.MissingResource, provider.ExtendedResource),
	}
}

func expectUnregistered(machine history.Machine) {
	GinkgoHelper()
	Expect(machine.Claim()).To(And(
		HaveCondition(karpv1.ConditionTypeLaunched, metav1.ConditionTrue),
		HaveCondition(karpv1.ConditionTypeRegistered, metav1.ConditionUnknown),
		HaveCondition(karpv1.ConditionTypeInitialized, metav1.ConditionUnknown),
	))
}

func neverRegisters(variant string, hold steps.Hold) framework.Spec {
	return framework.Spec{
		ID: "nodeclaim-05", Variant: variant,
		Name:  "deletes a NodeClaim and its instance when no Node has registered after fifteen minutes" + hold.Phrase,
		Needs: hold.Needs, MaxNodes: 1, Takes: 16 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			hold.Begin(ctx, sim)
			machine := sim.NodeClaim(ctx)
			sim.Await(ctx, machine.Launched, sim.Timeouts.Provision)

			By("waiting out the registration timeout")
			waiting := machine.Became(karpv1.ConditionTypeRegistered, metav1.ConditionUnknown)
			sim.AwaitDue(ctx, machine.Deleted, waiting, timing.RegistrationTimeout, hold.Lag)
			sim.AwaitGone(ctx, sim.Timeouts.Terminate, machine)
			expectUnregistered(machine)
			Expect(sim.History).To(HaveDeletedOnly(machine))
		},
	}
}

func registersLate(variant string, hold steps.Hold, labels ...string) framework.Spec {
	return framework.Spec{
		ID: "nodeclaim-05", Variant: variant, Labels: labels,
		Name:  "waits for a NodeClaim that is held unregistered" + hold.Phrase + ", launches no other, and uses it once it is let through",
		Needs: hold.Needs, MaxNodes: 1, Takes: 90 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			lift := hold.Begin(ctx, sim)
			web := sim.Deploy(ctx, pool)
			machine := pool.Nth(ctx, 1, sim.Timeouts.Provision)
			sim.Await(ctx, machine.Launched, sim.Timeouts.Provision)
			sim.Never(ctx, 45*time.Second, machine.Registered, machine.Deleted)
			expectUnregistered(machine)

			By("letting it register")
			lifted := history.Exactly("the hold was lifted", time.Now())
			lift(ctx)
			Expect(web.AwaitReady(ctx)).To(ConsistOf(machine))
			appeared := machine.NodeChanges().First("its Node appeared", history.Exists)
			Expect(machine.Registered()).To(Or(BeDue(appeared, 0, sim.Timeouts.React), BeDue(lifted, 0, hold.Lag)))
			Expect(pool.EverLaunched()).To(ConsistOf(machine))
		},
	}
}

var deletedWhileBooting = framework.Spec{
	ID:    "nodeclaim-18",
	Name:  "ends the instance of a NodeClaim that is deleted before it registers, and no Node follows",
	Needs: append([]provider.Capability{provider.FindsInstances}, steps.HoldByFault.Needs...), MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		hold := sim.Inject(ctx, fault.Spec{Type: fault.NeverRegisters})
		machine := sim.NodeClaim(ctx)
		sim.Await(ctx, machine.Launched, sim.Timeouts.Provision)
		Expect(sim.Instances(ctx)).To(HaveLen(1))

		By("deleting the NodeClaim")
		sim.Delete(ctx, machine.Claim())
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, machine)
		Expect(sim.Instances(ctx)).To(BeEmpty())

		By("letting nodes register again")
		hold.Lift(ctx)
		Consistently(ctx, machine.NodeChanges).Within(30 * time.Second).Should(BeEmpty())
	},
}

func delayed(variant, phrase, reason string, cause fault.Type, needs ...provider.Capability) framework.Spec {
	return framework.Spec{
		ID: "nodeclaim-17", Variant: variant,
		Name:  "waits for a node that is held up by " + phrase + ", says so, and launches no other",
		Needs: append(needs, provider.Injects(cause)), MaxNodes: 1, Takes: 90 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			obstacle, poolOptions, podOptions := fault.Spec{Type: cause}, []nodepool.Option{}, []workload.Option{}
			switch cause {
			case fault.KeepsStartupTaint:
				obstacle.Taint = &steps.Warming
				poolOptions = append(poolOptions, nodepool.StartupTaint(steps.Warming))
			case fault.MissingResource:
				obstacle.Resource = sim.Provider.Details.ExtendedResource
				poolOptions, podOptions = append(poolOptions, nodepool.Sizes()), append(podOptions, workload.Request(obstacle.Resource, "1"))
			}
			pool := sim.NodePool(ctx, poolOptions...)
			hold := sim.Inject(ctx, obstacle)
			web := sim.Deploy(ctx, pool, podOptions...)

			machine := pool.Nth(ctx, 1, sim.Timeouts.Provision)
			Eventually(ctx, machine.Claim).Within(sim.Timeouts.Provision).Should(HaveCondition(karpv1.ConditionTypeInitialized, metav1.ConditionUnknown, reason))
			sim.Never(ctx, 4*timing.PodRecheck, machine.Initialized, machine.Deleted)
			Expect(machine.Claim()).To(HaveCondition(karpv1.ConditionTypeInitialized, metav1.ConditionUnknown, reason))

			By("removing the cause")
			sim.AwaitDue(ctx, machine.Initialized, hold.Lift(ctx), 0, sim.Timeouts.React) // the cloud takes its own moment
			Expect(web.AwaitReady(ctx)).To(ConsistOf(machine))
			Expect(pool.EverLaunched()).To(ConsistOf(machine))
		},
	}
}
