package ginkgo_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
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

var _ = It("drains a spot node that Acme is about to take back", Serial, func(ctx SpecContext) {
	ctx, sim := acme.Sandbox(ctx, framework.Spec{Needs: []provider.Capability{provider.Spot, provider.Injects(fault.Interrupted)}, MaxNodes: 2})
	web := sim.Deploy(ctx, sim.NodePool(ctx, nodepool.CapacityTypes(karpv1.CapacityTypeSpot)))
	spot := web.AwaitReady(ctx)[0]

	notice := sim.Inject(ctx, fault.Spec{Type: fault.Interrupted}, spot)
	sim.AwaitDue(ctx, spot.Deleted, notice.Onset(), 0, 0)
	sim.AwaitGone(ctx, sim.Timeouts.Terminate, spot)

	Expect(sim.History).To(HaveDeletedOnly(spot))
	Expect(spot.Pods().Ever()).To(HaveEach(Satisfy(history.Evicted)))
	Expect(web.AwaitReady(ctx)).NotTo(ContainElement(spot))
})

var _ = It("replaces a node when its NodeClass names a new image", Serial, func(ctx SpecContext) {
	ctx, sim := acme.Sandbox(ctx, framework.Spec{Needs: []provider.Capability{provider.Drift}, MaxNodes: 2})
	web := sim.Deploy(ctx, sim.NodePool(ctx))
	old := web.AwaitReady(ctx)[0]
	Expect(old.Drifted()).NotTo(Happen())

	edited := framework.Edit(ctx, sim, sim.NodeClass(ctx), sim.Provider.Details.DriftNodeClass)
	sim.AwaitDue(ctx, old.Drifted, edited, 0, 0)
	sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, old)

	Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonDrifted, old))
	Expect(old.Deleted()).To(ComeAfter(web.AwaitReady(ctx)[0].Initialized()))
})

var _ = It("repairs a node that Acme's agent reports as unhealthy", Serial, func(ctx SpecContext) {
	ctx, sim := acme.Sandbox(ctx, framework.Spec{Needs: steps.NeedsUnhealthy, Since: "v1.15.0", MaxNodes: 2})
	web := sim.Deploy(ctx, sim.NodePool(ctx))
	sick := web.AwaitReady(ctx)[0]

	problem := steps.MakeUnhealthy(ctx, sim, sick)
	Eventually(sick.Gone).Should(Happen()) // within this suite's own five minutes

	Expect(sick.Touched()).To(BeDue(problem.Reported, problem.Toleration, timing.DisruptionLoop+sim.Timeouts.React))
	Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonUnhealthy, sick))
	Expect(web.AwaitReady(ctx)).NotTo(ContainElement(sick))
})
