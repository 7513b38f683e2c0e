package known

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func limitSpecs() []framework.Spec {
	return []framework.Spec{nodeLimit, misspeltLimit, absentResourceLimit}
}

// expectStopsAt expects that Karpenter turns down a workload's further pods, and that its pool only ever had that many nodes.
func expectStopsAt(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, web *framework.Workload, nodes int, why string) {
	GinkgoHelper()
	Eventually(ctx, web.Events).Within(sim.Timeouts.Provision).Should(HaveEvent("FailedScheduling", why))
	Consistently(ctx, pool.EverLaunched).Within(2 * timing.PodRecheck).Should(HaveLen(nodes))
}

var nodeLimit = framework.Spec{
	ID:    "known-2915",
	Name:  "keeps to a limit of two nodes when five pods arrive together",
	Since: "v1.11.0", MaxNodes: 7, Takes: 2 * time.Minute,
	KnownBug: &framework.KnownBug{
		Problem: "Pods that arrive together overshoot a pool's limit on nodes.",
		Report:  report(2915),
		Cause: "pkg/controllers/provisioning/scheduling/scheduler.go: subtractMax takes an instance type's capacity off what remains " +
			"of the limits, and that capacity has no entry for nodes",
	},
	Breaks: map[string]string{"within-limits": "the bug launches beyond the limit"},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		By("adding pods one at a time")
		gradual := sim.NodePool(ctx, nodepool.Limit("nodes", "2"))
		web, _ := steps.Fill(ctx, sim, gradual, 1)
		web.Scale(ctx, 2)
		web.AwaitReady(ctx)
		web.Scale(ctx, 3)
		expectStopsAt(ctx, sim, gradual, web, 2, "limit")

		By("adding five at once")
		sudden := sim.NodePool(ctx, nodepool.Limit("nodes", "2"))
		sim.Deploy(ctx, sudden, workload.Replicas(5), workload.OnePerNode())
		sim.Await(ctx, sudden.Nth(ctx, 2, sim.Timeouts.Provision).Initialized, sim.Timeouts.Provision)
		sim.ExpectFixed(func(g Gomega) {
			launched := func() int { return len(sudden.EverLaunched()) }
			g.Consistently(ctx, launched).Within(2*timing.PodRecheck).Should(Equal(2), "NodeClaims under a limit of 2 nodes")
		})
	},
}

// expectUnlimited expects that a limit neither holds a pool back nor makes it invalid.
func expectUnlimited(ctx context.Context, sim *framework.Sandbox, name corev1.ResourceName, limit string) *framework.Pool {
	GinkgoHelper()
	pool := sim.NodePool(ctx, nodepool.Limit(name, limit))
	steps.Fill(ctx, sim, pool, 3)
	Expect(pool.Get()).To(HaveCondition(karpv1.ConditionTypeValidationSucceeded, metav1.ConditionTrue))
	return pool
}

var misspeltLimit = framework.Spec{
	ID: "known-unknown-limit-is-ignored", Variant: "misspelt",
	Name:  "takes a limit on cpus for one on a resource that no node has",
	Needs: []provider.Capability{provider.NamedSizes}, MaxNodes: 4, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		expectUnlimited(ctx, sim, "cpus", "2")

		By("spelling it cpu")
		pool := sim.NodePool(ctx, nodepool.Limit(corev1.ResourceCPU, "2"))
		expectStopsAt(ctx, sim, pool, sim.Deploy(ctx, pool, workload.Replicas(3), workload.OnePerNode()), 1, "limits")
	},
}

var absentResourceLimit = framework.Spec{
	ID: "known-unknown-limit-is-ignored", Variant: "absent-resource",
	Name:     "launches freely under a limit on a resource that no instance type has",
	MaxNodes: 3, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const widget = "sawhorse.test/widget"
		pool := expectUnlimited(ctx, sim, widget, "1")

		By("asking for that resource")
		expectStopsAt(ctx, sim, pool, sim.Deploy(ctx, pool, workload.Request(widget, "1")), 3, "no instance type")
	},
}
