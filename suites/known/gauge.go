package known

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func gaugeSpecs() []framework.Spec { return []framework.Spec{gaugeFollowsSchedule, gaugeGoesWithPool} }

// meteredPool returns a pool with a budget of 2 that has lost one of two nodes, so that Karpenter has set its gauge.
func meteredPool(ctx context.Context, sim *framework.Sandbox) (pool *framework.Pool, web *framework.Workload, gauge func() []float64) {
	GinkgoHelper()
	pool = sim.NodePool(ctx, nodepool.RemoveEmpty(0), nodepool.Budget("2"))
	web, _ = steps.Fill(ctx, sim, pool, 2)
	web.Scale(ctx, 1)
	Eventually(ctx, pool.Machines).Within(timing.SeveralLoops + sim.Timeouts.Terminate).Should(HaveLen(1))
	gauge = func() []float64 {
		return surplus.Allowed(ctx, sim, pool, karpv1.DisruptionReasonEmpty)
	}
	Expect(gauge()).To(ConsistOf(2.0))
	return pool, web, gauge
}

// gaugePoll spares the controller, whose metrics are long.
const gaugePoll = timing.DisruptionLoop

var gaugeFollowsSchedule = framework.Spec{
	ID: "known-2344", Variant: "schedule",
	Name:  "shows no allowed disruptions once the window of a budget of 0 opens",
	Needs: []provider.Capability{provider.Metrics}, MaxNodes: 2, Takes: 4 * time.Minute,
	KnownBug: &framework.KnownBug{
		Problem: "The gauge of allowed disruptions does not follow a budget's schedule.",
		Report:  report(2344),
		Cause:   "pkg/controllers/disruption: helpers.go sets the gauge, and controller.go calls that only for a method that has a candidate",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, web, gauge := meteredPool(ctx, sim)
		kept := pool.Machines()[0]

		opens := time.Now().UTC().Truncate(time.Minute).Add(time.Minute)
		pool.Edit(ctx, nodepool.Budgets(karpv1.Budget{Nodes: "2"}, karpv1.Budget{
			Nodes: "0", Schedule: new(fmt.Sprintf("%d %d * * *", opens.Minute(), opens.Hour())), Duration: &metav1.Duration{Duration: time.Hour},
		}))
		sim.ExpectFixed(func(g Gomega) {
			g.Eventually(ctx, gauge).Within(time.Until(opens)+timing.SeveralLoops).ProbeEvery(gaugePoll).Should(ConsistOf(0.0), "allowed disruptions")
		})

		By("giving emptiness a candidate inside the window")
		steps.Vacate(ctx, sim, web)
		sim.Never(ctx, timing.SeveralLoops, kept.Touched)
		Expect(gauge()).To(ConsistOf(0.0))
	},
}

var gaugeGoesWithPool = framework.Spec{
	ID: "known-2344", Variant: "deleted-pool",
	Name:  "drops the series of allowed disruptions when its pool is deleted",
	Needs: []provider.Capability{provider.Metrics}, MaxNodes: 2, Takes: 3 * time.Minute,
	KnownBug: &framework.KnownBug{
		Problem: "The gauge of allowed disruptions outlives its pool.",
		Report:  report(2344),
		Cause:   "pkg/controllers/disruption: nothing deletes a series of NodePoolAllowedDisruptions",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, _, gauge := meteredPool(ctx, sim)
		usage := func() []float64 { return sim.Metric(ctx, "nodepools_usage", map[string]string{"nodepool": pool.Name}) }
		Expect(usage()).NotTo(BeEmpty())

		By("deleting the pool, which ends its other series")
		sim.Delete(ctx, pool.Get())
		Eventually(ctx, usage).Within(sim.Timeouts.Terminate).ProbeEvery(gaugePoll).Should(BeEmpty())
		sim.ExpectFixed(func(g Gomega) {
			g.Eventually(ctx, gauge).Within(timing.SeveralLoops).ProbeEvery(gaugePoll).Should(BeEmpty(), "allowed disruptions")
		})
	},
}
