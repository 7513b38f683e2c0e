package known

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

var staticChurn = framework.Spec{
	ID:       "known-3198",
	Name:     "backs off when a static pool lastingly finds no capacity",
	Needs:    []provider.Capability{provider.Injects(fault.InsufficientCapacity), provider.LogsCalls},
	Settings: provider.Settings{FeatureGates: map[string]bool{"StaticCapacity": true}}, Since: "v1.8.0",
	MaxNodes: 5, Takes: 4 * time.Minute, Disruptive: true,
	KnownBug: &framework.KnownBug{
		Problem: "A static pool without capacity launches again and again, and never backs off.",
		Report:  report(3198),
		Cause: "pkg/controllers/static/provisioning/controller.go: each removal of a NodeClaim that failed to launch " +
			"triggers a refill at once, and nothing remembers the failure",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const minutes, replicas = 3, 5
		shortage := sim.Inject(ctx, fault.Spec{Type: fault.InsufficientCapacity})
		pool := sim.NodePool(ctx, nodepool.Replicas(replicas))
		sim.Await(ctx, shortage.Onset, sim.Timeouts.Provision)

		launches := func() []provider.Call {
			return lo.Filter(sim.History.Calls(fault.Create), func(call provider.Call, _ int) bool { return call.NodePool == pool.Name })
		}
		Consistently(ctx, launches).Within(minutes * time.Minute).ProbeEvery(10 * time.Second).
			Should(HaveEach(HaveField("Result", provider.InsufficientCapacity)))
		calls := launches()
		byMinute := lo.CountValuesBy(calls, func(call provider.Call) int { return int(call.At.Sub(calls[0].At).Minutes()) })
		rates := lo.Times(minutes, func(minute int) int { return byMinute[minute] })
		sim.Note("launches in each minute without capacity: %v", rates)
		// After other launch errors Karpenter backs off to one attempt a minute. Half of that pause will do.
		sim.ExpectFixed(func(g Gomega) {
			g.Expect(rates[minutes-1]).To(BeNumerically("<=", 2*replicas), "launches in the last minute of %v", rates)
		})

		By("restoring capacity")
		shortage.Lift(ctx)
		Eventually(ctx, func() []*karpv1.NodeClaim { return pool.Claims().Current() }).Within(minutes*time.Minute + sim.Timeouts.Provision).
			Should(And(HaveLen(replicas), HaveEach(HaveCondition(karpv1.ConditionTypeInitialized, metav1.ConditionTrue))))
	},
}
