package known

import (
	"context"
	"strconv"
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
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

var registrationHealthWindow = framework.Spec{
	ID:    "known-registration-health-window",
	Name:  "keeps a pool's registration healthy when only one of its last four NodeClaims timed out",
	Needs: []provider.Capability{provider.Injects(fault.NeverRegisters)}, Since: "v1.8.0", MaxNodes: 6, Takes: 19 * time.Minute,
	KnownBug: &framework.KnownBug{
		Problem: "NodeRegistrationHealthy turns False after one timeout among the last four launches, where it should take two.",
		Cause:   "DryRun in pkg/state/nodepoolhealth/tracker.go copies a full ring buffer in storage order, so the copy forgets a newer outcome in place of the oldest",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		healthy := HaveCondition(karpv1.ConditionTypeNodeRegistrationHealthy, metav1.ConditionTrue)
		pool := sim.NodePool(ctx, nodepool.Allow(launchLabel, "1", "2", "3", "4", "5", "6"))
		succeed := func() { sim.Await(ctx, launchFor(ctx, sim, pool).Registered, sim.Timeouts.Provision) }
		succeed()

		By("launching two nodes that never register, a while apart")
		sim.Inject(ctx, fault.Spec{Type: fault.NeverRegisters, Count: 2})
		first := launchFor(ctx, sim, pool)
		sim.Never(ctx, sim.Timeouts.Provision, first.Registered)
		second := launchFor(ctx, sim, pool)

		By("registering three nodes between the two timeouts")
		sim.Await(ctx, first.Deleted, timing.RegistrationTimeout)
		for range 3 {
			succeed()
		}
		Expect(second.Deleted()).NotTo(Happen())
		Expect(pool.Get()).To(healthy)

		sim.Await(ctx, second.Deleted, sim.Timeouts.Provision+sim.Timeouts.React)
		sim.ExpectFixed(func(g Gomega) { g.Consistently(ctx, pool.Get).Within(sim.Timeouts.React).Should(healthy) })
	},
}

// launchFor makes a pool launch one more NodeClaim, and leaves no pod that would ask for another if that one fails.
func launchFor(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) history.Machine {
	GinkgoHelper()
	// No node that exists has this label, and a new one gets it from the pod's selector.
	next := len(pool.EverLaunched()) + 1
	pod := sim.Pod(ctx, pool, workload.Select(launchLabel, strconv.Itoa(next)))
	machine := pool.Nth(ctx, next, sim.Timeouts.Provision)
	sim.Delete(ctx, pod.Object)
	return machine
}

const launchLabel = "sawhorse.test/launch"
