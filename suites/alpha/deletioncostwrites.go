package alpha

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
)

var costWrites = fault.Writes("pods")

// writesEndedAs counts the writes of a deletion cost that have had a result since it was called.
func writesEndedAs(ctx context.Context, sim *framework.Sandbox, result string) func() float64 {
	total := func() float64 {
		return lo.Sum(sim.Metric(ctx, "pod_deletion_cost_pod_annotation_writes_total", map[string]string{"result": result}))
	}
	before := total()
	return func() float64 { return total() - before }
}

var refusedCost = framework.Spec{
	ID: "alpha-21", Variant: "refused",
	Name:  "leaves a deletion cost that conflicts to the next ranking, and retries one that fails at once",
	Needs: []provider.Capability{provider.Metrics, provider.Injects(fault.RequestFails)}, MaxNodes: 1, Takes: 6 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		conflicts, errors, updates := writesEndedAs(ctx, sim, "skipped_conflict"), writesEndedAs(ctx, sim, "error"), writesEndedAs(ctx, sim, "updated")
		sim.Inject(ctx, fault.Spec{Type: fault.RequestFails, Requests: costWrites, Error: fault.Conflict, Count: 1})
		failing := sim.Inject(ctx, fault.Spec{Type: fault.RequestFails, Requests: costWrites, Count: 2})
		pool := sim.NodePool(ctx, patient)
		f := fleet{"web": sim.Deploy(ctx, pool)}
		f.awaitReady(ctx)
		promptRanking(ctx, sim, pool)
		Eventually(ctx, conflicts).Within(rankingPeriod + sim.Timeouts.React).Should(Equal(1.0))
		sim.Never(ctx, sim.Timeouts.React, failing.Onset)

		By("prompting the next ranking")
		f.expectCosts(ctx, sim, pool, costs{"web": "-1"})
		sim.Never(ctx, 2*rankingPeriod, steps.Touched(pool.Machines()...))
		Expect([]float64{conflicts(), errors(), updates()}).To(Equal([]float64{1, 2, 1}), "the writes that conflicted, failed and succeeded")
	},
}

var lateCost = framework.Spec{
	ID: "alpha-21", Variant: "gone",
	Name:  "drops the deletion cost of a pod that goes while it is written",
	Needs: []provider.Capability{provider.Metrics, provider.Injects(fault.SlowRequest)}, MaxNodes: 1, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		dropped, errors := writesEndedAs(ctx, sim, "skipped_notfound"), writesEndedAs(ctx, sim, "error")
		slow := sim.Inject(ctx, fault.Spec{Type: fault.SlowRequest, Requests: costWrites, Delay: metav1.Duration{Duration: 2 * rankingPeriod}})
		pool := sim.NodePool(ctx, patient)
		web, _ := steps.Fill(ctx, sim, pool, 1)
		promptRanking(ctx, sim, pool)
		sim.Await(ctx, slow.Onset, rankingPeriod+sim.Timeouts.React)

		steps.Vacate(ctx, sim, web)
		slow.Lift(ctx)
		Eventually(ctx, dropped).Should(Equal(1.0))
		Consistently(ctx, errors).Within(sim.Timeouts.React).Should(BeZero())
	},
}
