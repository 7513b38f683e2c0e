package drift

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
)

var unanswered = framework.Spec{
	ID:    "drift-17",
	Name:  "takes a provider's error for no drift, counts it, and asks again",
	Needs: []provider.Capability{provider.Drift, provider.Injects(fault.APIError), provider.Metrics}, MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		errors := func() float64 {
			return lo.Sum(sim.Metric(ctx, "cloudprovider_errors_total", map[string]string{"method": string(fault.IsDrifted)}))
		}
		_, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx, nodepool.Budget("0")), 1)
		before, failing := errors(), sim.Inject(ctx, fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.IsDrifted}})
		framework.Edit(ctx, sim, sim.NodeClass(ctx), sim.Provider.Details.DriftNodeClass)
		sim.Await(ctx, failing.Onset, sim.Timeouts.React)
		sim.Never(ctx, sim.Timeouts.React, nodes[0].Drifted)
		Expect(errors()).To(BeNumerically(">", before))

		// Its pauses double, so the next is no longer than all before it.
		lifted := failing.Lift(ctx)
		sim.AwaitDue(ctx, nodes[0].Drifted, lifted, 0, lifted.At.Sub(failing.Onset().At))
	},
}
