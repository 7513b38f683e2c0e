package readiness

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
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

// markingSpecs are about which nodes the provider marks, and when.
func markingSpecs() []framework.Spec {
	return []framework.Spec{
		slowButInTime,
		repairmode.Default.Only(rebootedInTime),
		ownTTL,
		badTTL("unparsable", "two minutes"),
		badTTL("negative", "-2m"),
		neverRegisters,
		registersLate,
	}
}

var slowButInTime = framework.Spec{
	ID:    "readiness-03",
	Name:  "never marks a node that initializes shortly before its TTL runs out",
	Needs: needsTTLAnd(), MaxNodes: 3, Takes: 5 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := coldPool(ctx, sim)
		web := sim.Deploy(ctx, pool, workload.OnePerNode())
		slow := registered(ctx, sim, pool, 1)
		sim.Never(ctx, ttl-3*sim.Timeouts.React, marked(sim, slow), slow.Initialized)
		steps.Warm(ctx, sim, slow)
		web.AwaitReady(ctx)

		By("leaving a second node stuck")
		web.Scale(ctx, 2)
		awaitMark(ctx, sim, registered(ctx, sim, pool, 2), ttl)
		Expect(marked(sim, slow)()).NotTo(Happen())
		Expect(slow.Touched()).NotTo(Happen())
	},
}

var rebootedInTime = framework.Spec{
	ID: "readiness-03", Variant: "reboot",
	Name:  "never marks a node older than its TTL that is uninitialized only because it reboots",
	Needs: needsTTLAnd(provider.Reboots, provider.Injects(fault.NodeCondition)), MaxNodes: 1, Takes: 5 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web := sim.Deploy(ctx, sim.NodePool(ctx, withTTL(sim, ttl)))
		node := web.AwaitReady(ctx)[0]
		sim.Never(ctx, ttl, marked(sim, node))

		By("having the node rebooted")
		policy, _ := sim.Provider.OwnRepair(true)
		curable := fault.Causing(policy.Condition, policy.Status)
		curable.Condition.Reason, curable.ClearedByReboot = policy.Reason, true
		sim.Inject(ctx, curable, node)
		Eventually(ctx, node.Claim).Within(policy.Toleration + timing.SeveralLoops + sim.Timeouts.Provision).
			Should(HaveCondition(karpv1.ConditionTypeRebooting, metav1.ConditionFalse, karpv1.RebootReasonSucceeded))
		Expect(node.ClaimChanges().Since(node.Initialized())).
			To(ContainElement(HaveField("Object", HaveCondition(karpv1.ConditionTypeInitialized, metav1.ConditionUnknown))))

		sim.Never(ctx, 2*timing.DisruptionLoop, marked(sim, node), node.Tainted)
		Expect(web.AwaitReady(ctx)).To(ConsistOf(node))
	},
}

var ownTTL = framework.Spec{
	ID:    "readiness-05",
	Name:  "marks each stuck node by the TTL of its own pool",
	Needs: needsTTLAnd(), MaxNodes: 4, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		patient, hasty := coldPool(ctx, sim), coldPool(ctx, sim, withTTL(sim, ttl/2))
		sim.Deploy(ctx, patient)
		sim.Deploy(ctx, hasty)

		awaitMark(ctx, sim, registered(ctx, sim, hasty, 1), ttl/2)
		awaitMark(ctx, sim, registered(ctx, sim, patient, 1), ttl)
	},
}

func badTTL(variant, value string) framework.Spec {
	return framework.Spec{
		ID: "readiness-05", Variant: variant,
		Name:  fmt.Sprintf("warns of the TTL %q, and marks no node by it", value),
		Needs: needsTTLAnd(), MaxNodes: 3, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			annotation := sim.Provider.Details.ReadinessTTLAnnotation
			mistaken := coldPool(ctx, sim, nodepool.Annotation(annotation, value))
			sim.Deploy(ctx, mistaken)
			stuck := registered(ctx, sim, mistaken, 1)
			Eventually(ctx, func() history.Events { return sim.History.Events().About(mistaken.Name, stuck.Name, stuck.NodeName()) }).
				Should(ContainElement(And(
					HaveField("Object.Type", corev1.EventTypeWarning),
					HaveField("Object.Message", And(ContainSubstring(annotation), ContainSubstring(value))),
				)))

			By("leaving a younger node stuck in a pool with a valid TTL")
			sound := coldPool(ctx, sim)
			sim.Deploy(ctx, sound)
			awaitMark(ctx, sim, registered(ctx, sim, sound, 1), ttl)
			Expect(marked(sim, stuck)()).NotTo(Happen())
			Expect(stuck.Touched()).NotTo(Happen())
		},
	}
}

var neverRegisters = framework.Spec{
	ID:    "readiness-09",
	Name:  "leaves a node that never registers to the registration timeout",
	Needs: needsTTLAnd(provider.Injects(fault.NeverRegisters)), MaxNodes: 1, Takes: timing.RegistrationTimeout + time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sim.Inject(ctx, fault.Spec{Type: fault.NeverRegisters, Count: 1})
		pool := sim.NodePool(ctx, withTTL(sim, ttl))
		web := sim.Deploy(ctx, pool)
		absent := pool.Nth(ctx, 1, sim.Timeouts.Provision)
		sim.Await(ctx, absent.Launched, sim.Timeouts.Provision)

		sim.AwaitDue(ctx, absent.Deleted, absent.Became(karpv1.ConditionTypeRegistered, metav1.ConditionUnknown), timing.RegistrationTimeout, 0)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, absent)
		Expect(web.AwaitReady(ctx)).NotTo(ContainElement(absent))
		Expect(sim.History).To(HaveDeletedOnly(absent))
	},
}

var registersLate = framework.Spec{
	ID: "readiness-09", Variant: "late",
	Name:  "counts the TTL from registration, however long that took",
	Needs: needsTTLAnd(provider.Injects(fault.RegistersLate)), MaxNodes: 2, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const shortTTL, delay = ttl / 2, ttl * 3 / 4
		sim.Inject(ctx, fault.Spec{Type: fault.RegistersLate, Delay: metav1.Duration{Duration: delay}, Count: 1})
		pool := coldPool(ctx, sim, withTTL(sim, shortTTL))
		sim.Deploy(ctx, pool)
		late := pool.Nth(ctx, 1, sim.Timeouts.Provision)

		sim.AwaitDue(ctx, late.Registered, late.Created(), delay, sim.Timeouts.Provision)
		awaitMark(ctx, sim, late, shortTTL)
	},
}
