package apiserver

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

var (
	timeoutNeeds     = needs(fault.Spec{Type: fault.NeverRegisters}, fault.Spec{Type: fault.RequestFails})
	registersAsUsual = HaveCondition(karpv1.ConditionTypeNodeRegistrationHealthy, metav1.ConditionTrue)
	failsToRegister  = HaveCondition(karpv1.ConditionTypeNodeRegistrationHealthy, metav1.ConditionFalse, "RegistrationFailed")
)

// timeOutOnce returns a pool whose first NodeClaim registered, once its second has been deleted for not doing so.
func timeOutOnce(ctx context.Context, sim *framework.Sandbox) *framework.Pool {
	GinkgoHelper()
	pool := sim.NodePool(ctx)
	web := sim.Deploy(ctx, pool, workload.OnePerNode())
	web.AwaitReady(ctx)
	sim.Eventually(ctx, pool.Get).Should(registersAsUsual)

	By("launching a node that never registers")
	sim.Inject(ctx, fault.Spec{Type: fault.NeverRegisters, Count: 1})
	web.Scale(ctx, 2)
	second := pool.Nth(ctx, 2, sim.Timeouts.Provision)
	web.Scale(ctx, 1) // so that no later launch counts
	sim.AwaitDue(ctx, second.Deleted, second.Created(), timing.RegistrationTimeout, sim.Timeouts.React)
	return pool
}

var countsTimeoutOnce = framework.Spec{
	ID: "apiserver-17", Variant: "control",
	Name:  "keeps a pool's registration healthy after one NodeClaim timed out",
	Needs: timeoutNeeds, Since: "v1.8.0", MaxNodes: 2, Takes: 17 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sim.Consistently(ctx, timeOutOnce(ctx, sim).Get).Within(sim.Timeouts.React).Should(registersAsUsual)
	},
}

var countsRetriedTimeoutOnce = framework.Spec{
	ID: "apiserver-17", Variant: "retried",
	Name:  "keeps a pool's registration healthy after one NodeClaim timed out, though the first try to delete it failed",
	Needs: timeoutNeeds, Since: "v1.8.0", MaxNodes: 2, Takes: 17 * time.Minute,
	KnownBug: &framework.KnownBug{
		Problem: "One NodeClaim that times out turns its pool's NodeRegistrationHealthy False, if its deletion has to be tried again.",
		Cause:   "Reconcile in pkg/controllers/nodeclaim/lifecycle/liveness.go records the failure before each try of the deletion",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		refusal := sim.Inject(ctx, fault.Spec{Type: fault.RequestFails, Requests: deleteClaim, Count: 1})
		pool := timeOutOnce(ctx, sim)
		sim.Await(ctx, refusal.Onset, sim.Timeouts.React)
		sim.Consistently(ctx, pool.Get).Within(sim.Timeouts.React).Should(Or(registersAsUsual, failsToRegister))
		sim.ExpectFixed(func(g Gomega) {
			g.Expect(sim.History.NodePools().Named(pool.Name)).NotTo(ContainElement(HaveField("Object", failsToRegister)))
		})
	},
}
