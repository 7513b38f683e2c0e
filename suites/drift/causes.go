package drift

import (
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
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

var addedTaint = corev1.Taint{Key: "sawhorse.test/added", Value: "later", Effect: corev1.TaintEffectNoSchedule}

func causeSpecs() []framework.Spec {
	return []framework.Spec{
		templateEdit("annotation", nodepool.Annotation(addedTaint.Key, "later"), framework.Smoke).
			expecting(HaveField("Annotations", HaveKeyWithValue(addedTaint.Key, "later"))),
		templateEdit("label", nodepool.Label(addedTaint.Key, "later")).
			expecting(HaveField("Labels", HaveKeyWithValue(addedTaint.Key, "later"))),
		templateEdit("taint", nodepool.Taint(addedTaint)).expecting(HaveTaint(addedTaint.Key)),
		startupTaintEdit,
		requirementEdit,
		providerReport,
		nodeClassEdit,
		retiredType,
	}
}

type edit struct {
	variant string
	option  nodepool.Option
	labels  []string
}

func templateEdit(variant string, option nodepool.Option, labels ...string) edit {
	return edit{variant, option, labels}
}

// expecting completes the spec with what the replacement's Node must have.
func (e edit) expecting(newValue OmegaMatcher) framework.Spec {
	return framework.Spec{
		ID: "drift-01", Variant: e.variant, Labels: e.labels,
		Name:     "replaces a node with one that has the template's new " + e.variant,
		MaxNodes: 2, Takes: 90 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			web := sim.Deploy(ctx, pool, workload.Tolerate(addedTaint.Key))
			old := web.AwaitReady(ctx)[0]

			By("editing the template")
			drifted := expectDrift(ctx, sim, old, pool.Edit(ctx, e.option), "NodePoolDrifted")
			sim.AwaitDue(ctx, old.Tainted, drifted, 0, chosenWithin)

			Expect(expectReplacement(ctx, sim, web, old).Node()).To(newValue)
			Expect(old.Node()).NotTo(newValue)
			Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonDrifted, old))
		},
	}
}

var startupTaintEdit = framework.Spec{
	ID: "drift-01", Variant: "startup-taint",
	Name:     "replaces a node with one that starts with the template's new startup taint",
	MaxNodes: 2, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		web := sim.Deploy(ctx, pool)
		old := web.AwaitReady(ctx)[0]

		By("editing the template")
		drifted := expectDrift(ctx, sim, old, pool.Edit(ctx, nodepool.StartupTaint(steps.Warming)), "NodePoolDrifted")
		sim.AwaitDue(ctx, old.Tainted, drifted, 0, chosenWithin)

		replacement := pool.Nth(ctx, 2, sim.Timeouts.React)
		Eventually(ctx, replacement.Node).Within(sim.Timeouts.Provision).Should(HaveTaint(steps.Warming.Key))
		sim.Never(ctx, 30*time.Second, old.Deleted)
		sim.AwaitDue(ctx, old.Deleted, steps.Warm(ctx, sim, replacement), 0, timing.ReplacementPoll)
		Expect(expectReplacement(ctx, sim, web, old)).To(Equal(replacement))
	},
}

var requirementEdit = framework.Spec{
	ID:    "drift-02",
	Name:  "replaces a node that the pool's requirements no longer allow",
	Needs: []provider.Capability{provider.NamedSizes}, MaxNodes: 2, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		web := sim.Deploy(ctx, pool)
		old := web.AwaitReady(ctx)[0]

		By("allowing only another size")
		drifted := expectDrift(ctx, sim, old, pool.Edit(ctx, nodepool.Sizes(sim.Provider.Sizes.Medium)), "RequirementsDrifted")
		sim.AwaitDue(ctx, old.Tainted, drifted, 0, chosenWithin)

		Expect(expectReplacement(ctx, sim, web, old).Node().Labels).To(HaveKeyWithValue(corev1.LabelInstanceTypeStable, sim.Provider.Sizes.Medium))
		Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonDrifted, old))
	},
}

var providerReport = framework.Spec{
	ID: "drift-11", Variant: "reported",
	Name:  "replaces a node that the provider reports as drifted, at its next periodic check",
	Needs: []provider.Capability{provider.Injects(fault.Drifts)}, MaxNodes: 2, Takes: 7 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const checkEvery = 5 * time.Minute
		web := sim.Deploy(ctx, sim.NodePool(ctx))
		old := web.AwaitReady(ctx)[0]

		By("letting the node settle, since each change of it brings a check")
		sim.Never(ctx, 30*time.Second, old.Drifted)
		sim.Inject(ctx, fault.Spec{Type: fault.Drifts, Reason: "ImageRetired"}, old)

		drifted := sim.AwaitDue(ctx, old.Drifted, old.Initialized(), checkEvery, 2*timing.DisruptionLoop)
		Expect(old.Claim()).To(HaveCondition(karpv1.ConditionTypeDrifted, metav1.ConditionTrue, "ImageRetired"))
		sim.AwaitDue(ctx, old.Tainted, drifted, 0, timing.DisruptionLoop)
		expectReplacement(ctx, sim, web, old)
	},
}

var nodeClassEdit = framework.Spec{
	ID: "drift-11", Variant: "nodeclass",
	Name:  "asks the provider about drift as soon as the NodeClass changes",
	Needs: []provider.Capability{provider.Drift}, MaxNodes: 2, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web := sim.Deploy(ctx, sim.NodePool(ctx))
		old := web.AwaitReady(ctx)[0]
		sim.Never(ctx, 30*time.Second, old.Drifted)

		By("editing the NodeClass")
		edited := framework.Edit(ctx, sim, sim.NodeClass(ctx), sim.Provider.Details.DriftNodeClass)
		drifted := sim.AwaitDue(ctx, old.Drifted, edited, 0, 0)
		Expect(old.Claim()).NotTo(HaveCondition(karpv1.ConditionTypeDrifted, metav1.ConditionTrue, "NodePoolDrifted", "RequirementsDrifted"))
		sim.AwaitDue(ctx, old.Tainted, drifted, 0, timing.DisruptionLoop)
		expectReplacement(ctx, sim, web, old)
	},
}

var retiredType = framework.Spec{
	ID: "drift-11", Variant: "retired-type",
	Name:  "marks a node Drifted whose instance type the cloud no longer lists, once it is an hour old",
	Since: "v1.6.0", MaxNodes: 1, Takes: 62 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Sizes(), nodepool.Budget("0"))
		node := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]
		framework.Edit(ctx, sim, node.Claim(), func(claim *karpv1.NodeClaim) { claim.Labels[corev1.LabelInstanceTypeStable] = "retired" })
		untilAge := func(age time.Duration) time.Duration { return time.Until(node.Created().At.Add(age)) }

		By("prompting a check just before the hour, and one just after")
		sim.Never(ctx, untilAge(time.Hour-time.Minute), node.Drifted)
		pool.Edit(ctx, nodepool.Weight(1))
		sim.Never(ctx, untilAge(time.Hour-sim.Timeouts.React), node.Drifted)
		sim.Never(ctx, untilAge(time.Hour+history.Skew), node.Touched)
		pool.Edit(ctx, nodepool.Weight(2))
		sim.AwaitDue(ctx, node.Drifted, node.Created(), time.Hour, sim.Timeouts.React)
		Expect(node.Claim()).To(HaveCondition(karpv1.ConditionTypeDrifted, metav1.ConditionTrue, "InstanceTypeNotFound"))
	},
}
