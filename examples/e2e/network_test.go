package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

var keepsNetworkLabel = framework.Spec{
	ID:    "acme-01",
	Name:  "replaces an unhealthy node with one that is on Acme's network too",
	Needs: steps.NeedsUnhealthy,
	Since: "v1.15.0", MaxNodes: 2, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web := sim.Deploy(ctx, sim.NodePool(ctx))
		sick := web.AwaitReady(ctx)[0]

		problem := steps.MakeUnhealthy(ctx, sim, sick)
		sim.AwaitDue(ctx, sick.Touched, problem.Reported, problem.Toleration, timing.DisruptionLoop)
		sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, sick)
		Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonUnhealthy, sick))
		Expect(web.AwaitReady(ctx)[0].Node().Labels).To(HaveKeyWithValue("acme.example/network", "mesh"))
	},
}
