package integration

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func templateSpecs() []framework.Spec {
	return []framework.Spec{
		defaults,
		templateHash,
		templateAnnotations,
		protected("emptiness", karpv1.DisruptionReasonEmpty, func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, web *framework.Workload) {
			steps.Vacate(ctx, sim, web)
			pool.Edit(ctx, nodepool.RemoveEmpty(0))
		}),
		protected("consolidation", karpv1.DisruptionReasonUnderutilized, func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, _ *framework.Workload) {
			steps.Unblock(ctx, sim, pool, nodepool.Sizes(sim.Provider.Sizes.Small, sim.Provider.Sizes.Medium), nodepool.Consolidate(0))
		}),
		protected("drift", karpv1.DisruptionReasonDrifted, func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, web *framework.Workload) {
			pool.Drift(ctx)
			sim.Await(ctx, web.Machines()[0].Drifted, sim.Timeouts.React)
		}),
	}
}

var defaults = framework.Spec{
	ID: "integration-11", Variant: "defaults",
	Name:  "gives a NodePool that sets none a budget of 10%, consolidation at once, and a lifetime of 30 days",
	Takes: 10 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		// Go's type cannot leave these fields out.
		pool := &unstructured.Unstructured{Object: lo.Must(runtime.DefaultUnstructuredConverter.ToUnstructured(sim.DraftNodePool(ctx)))}
		pool.SetGroupVersionKind(lo.Must(sim.Client.GroupVersionKindFor(&karpv1.NodePool{})))
		unstructured.RemoveNestedField(pool.Object, "spec", "disruption")
		unstructured.RemoveNestedField(pool.Object, "spec", "template", "spec", "expireAfter")
		Expect(sim.Client.Create(ctx, pool, client.DryRunAll)).To(Succeed())

		var stored karpv1.NodePool
		Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(pool.Object, &stored)).To(Succeed())
		Expect(stored.Spec.Disruption.Budgets).To(ConsistOf(karpv1.Budget{Nodes: "10%"}))
		Expect(stored.Spec.Disruption.ConsolidationPolicy).To(Equal(karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized))
		Expect(stored.Spec.Disruption.ConsolidateAfter.Duration).To(HaveValue(BeZero()))
		Expect(stored.Spec.Template.Spec.ExpireAfter.Duration).To(HaveValue(Equal(720 * time.Hour)))
	},
}

func hashOf(object client.Object) string {
	return object.GetAnnotations()[karpv1.NodePoolHashAnnotationKey]
}

var templateHash = framework.Spec{
	ID:       "integration-04",
	Name:     "stamps a NodePool and its NodeClaims with a versioned hash that follows the template and nothing else",
	MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Budget("0"))
		hash := func() string { return hashOf(pool.Get()) }
		Eventually(ctx, hash).ShouldNot(BeEmpty())
		first, version := hash(), pool.Get().Annotations[karpv1.NodePoolHashVersionAnnotationKey]
		Expect(version).To(MatchRegexp(`^v\d+$`))

		claim := placement.SoleNode(ctx, sim, sim.Deploy(ctx, pool)).ClaimChanges()[0].Object
		Expect(hashOf(claim)).To(Equal(first))
		Expect(claim.Annotations).To(HaveKeyWithValue(karpv1.NodePoolHashVersionAnnotationKey, version))

		By("changing what lies outside the template")
		pool.Edit(ctx, nodepool.Weight(7), nodepool.Limit(corev1.ResourceCPU, "100"), nodepool.RemoveEmpty(time.Hour))
		Consistently(ctx, hash).Within(sim.Timeouts.React).Should(Equal(first))

		By("changing the template, and changing it back")
		pool.Edit(ctx, nodepool.Label(team, "blue"))
		Eventually(ctx, hash).ShouldNot(Or(BeEmpty(), Equal(first)))
		pool.Edit(ctx, func(pool *karpv1.NodePool) { delete(pool.Spec.Template.Labels, team) })
		Eventually(ctx, hash).Should(Equal(first))

		By("changing the template's terminationGracePeriod")
		pool.Edit(ctx, nodepool.TerminationGracePeriod(time.Hour))
		Eventually(ctx, hash).ShouldNot(Or(BeEmpty(), Equal(first)))
	},
}

var templateAnnotations = framework.Spec{
	ID:       "integration-14",
	Name:     "copies the annotations of a NodePool's template to every NodeClaim and Node",
	MaxNodes: 2, Takes: 45 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const note, text = "sawhorse.test/note", `free text, with "quotes" and ünïcödé`
		annotated := HaveField("Annotations", And(HaveKeyWithValue(team, "blue"), HaveKeyWithValue(note, text)))
		_, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx, nodepool.Annotation(team, "blue"), nodepool.Annotation(note, text)), 2)

		for _, node := range nodes {
			Expect(node.ClaimChanges()).To(HaveEach(HaveField("Object", annotated)))
			registered := node.NodeChanges().First("it was registered", func(node *corev1.Node) bool { return node.Labels[karpv1.NodeRegisteredLabelKey] != "" })
			Expect(node.NodeChanges().Since(registered)).To(HaveEach(HaveField("Object", annotated)))
		}
	},
}

// protected expects do-not-disrupt in the template to keep a medium node that tempt has given a reason to go.
func protected(method string, reason karpv1.DisruptionReason, tempt func(context.Context, *framework.Sandbox, *framework.Pool, *framework.Workload)) framework.Spec {
	return framework.Spec{
		ID: "integration-15", Variant: method,
		Name:     "spares from " + method + " a node whose template says do-not-disrupt",
		Needs:    []provider.Capability{provider.NamedSizes},
		MaxNodes: 2, Takes: 4 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx, nodepool.Sizes(sim.Provider.Sizes.Medium), nodepool.Annotation(karpv1.DoNotDisruptAnnotationKey, "true"))
			web := sim.Deploy(ctx, pool)
			node := placement.SoleNode(ctx, sim, web)

			By("giving Karpenter a reason to disrupt it")
			tempt(ctx, sim, pool, web)
			sim.Never(ctx, timing.SeveralLoops, node.Touched, steps.Created(pool, 2))
			steps.AwaitBlocked(ctx, sim, node, karpv1.DoNotDisruptAnnotationKey)

			By("taking the annotation off the Node")
			sim.Annotate(ctx, node.Node(), karpv1.DoNotDisruptAnnotationKey, "")
			// A change outside the template spares the wait for Karpenter's next look at an unchanged cluster.
			pool.Edit(ctx, nodepool.Weight(1))
			sim.Await(ctx, node.Disrupted, timing.SeveralLoops)
			Expect(sim.History).To(HaveDisruptedOnly(reason, node))
		},
	}
}
