package alpha

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

const (
	priceApplied    = "karpenter.sh/price-overlay-applied"
	capacityApplied = "karpenter.sh/capacity-overlay-applied"

	hugePages corev1.ResourceName = "hugepages-2Mi"
)

// repricing is a way to make the medium size cheaper than the small one.
type repricing struct {
	variant, phrase string
	spec            karpv1alpha1.NodeOverlaySpec
}

func overlaySpecs() []framework.Spec {
	specs := []framework.Spec{addedCapacity, consolidatedCapacity, besideFailingPool}
	for _, r := range []repricing{
		{"adjusted", "an overlay has discounted", karpv1alpha1.NodeOverlaySpec{PriceAdjustment: new("-90%")}},
		{"overridden", "an overlay has given a low price", karpv1alpha1.NodeOverlaySpec{Price: new("0.001")}},
	} {
		specs = append(specs, provisionedByPrice(r), consolidatedByPrice(r))
	}
	return specs
}

// overlay makes a NodeOverlay for one size of one pool, and waits until Karpenter has accepted it.
func overlay(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, size string, spec karpv1alpha1.NodeOverlaySpec) history.Moment {
	GinkgoHelper()
	object := &karpv1alpha1.NodeOverlay{ObjectMeta: metav1.ObjectMeta{Name: sim.NewName("overlay")}, Spec: *spec.DeepCopy()}
	object.Spec.Requirements = []karpv1alpha1.NodeSelectorRequirement{
		{Key: karpv1.NodePoolLabelKey, Operator: corev1.NodeSelectorOpIn, Values: []string{pool.Name}},
		{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{size}},
	}
	created := sim.Create(ctx, object)
	Eventually(ctx, func() (client.Object, error) {
		current := &karpv1alpha1.NodeOverlay{}
		return current, sim.Client.Get(ctx, client.ObjectKeyFromObject(object), current)
	}).Should(HaveCondition("ValidationSucceeded", metav1.ConditionTrue))
	return created
}

func smallOrMedium(sim *framework.Sandbox) nodepool.Option {
	return nodepool.Sizes(sim.Provider.Sizes.Small, sim.Provider.Sizes.Medium)
}

func provisionedByPrice(r repricing) framework.Spec {
	return framework.Spec{
		ID: "alpha-10", Variant: r.variant + "-provisioning",
		Name:     "launches the larger size that " + r.phrase + ", in that pool alone, and annotates the NodeClaim",
		MaxNodes: 2, Takes: 30 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			overlaid, plain := sim.NodePool(ctx, smallOrMedium(sim)), sim.NodePool(ctx, smallOrMedium(sim))
			overlay(ctx, sim, overlaid, sim.Provider.Sizes.Medium, r.spec)

			node, control := sim.Deploy(ctx, overlaid).AwaitReady(ctx)[0], sim.Deploy(ctx, plain).AwaitReady(ctx)[0]
			Expect(steps.Size(node)).To(Equal(sim.Provider.Sizes.Medium))
			Expect(node.Claim().Annotations).To(And(HaveKeyWithValue(priceApplied, "true"), Not(HaveKey(capacityApplied))))
			Expect(steps.Size(control)).To(Equal(sim.Provider.Sizes.Small))
			Expect(control.Claim().Annotations).NotTo(HaveKey(priceApplied))
		},
	}
}

var besideFailingPool = framework.Spec{
	ID:    "alpha-22",
	Name:  "starts, and applies an overlay to one pool, while the instance types of another cannot be listed",
	Since: "v1.15.0", Needs: []provider.Capability{provider.Injects(fault.APIError), provider.Restarts}, Disruptive: true, MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, failing := sim.NodePool(ctx, smallOrMedium(sim)), sim.NodePool(ctx)
		sim.KillController(ctx)
		errors := sim.Inject(ctx, fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.GetInstanceTypes}, Target: fault.Target{NodePool: failing.Name}})
		sim.StartController(ctx)
		sim.Await(ctx, errors.Onset, sim.Timeouts.React)

		overlay(ctx, sim, pool, sim.Provider.Sizes.Medium, karpv1alpha1.NodeOverlaySpec{PriceAdjustment: new("-90%")})
		Expect(steps.Size(sim.Deploy(ctx, pool).AwaitReady(ctx)[0])).To(Equal(sim.Provider.Sizes.Medium))
	},
}

// settledNode returns the node of a workload once Karpenter has found nothing cheaper for it.
func settledNode(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, web *framework.Workload) history.Machine {
	GinkgoHelper()
	node := web.AwaitReady(ctx)[0]
	surplus.Allow(ctx, sim, pool, "100%")
	surplus.ExpectKept(ctx, sim, node, "cheaper node")
	return node
}

func consolidatedByPrice(r repricing) framework.Spec {
	return framework.Spec{
		ID: "alpha-10", Variant: r.variant + "-consolidation",
		Name:     "replaces a node with the larger size that " + r.phrase,
		MaxNodes: 2, Takes: 2 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := surplus.Pool(ctx, sim, smallOrMedium(sim))
			web := sim.Deploy(ctx, pool)
			node := settledNode(ctx, sim, pool, web)

			By("adding the overlay")
			replacement := surplus.ExpectReplaced(ctx, sim, overlay(ctx, sim, pool, sim.Provider.Sizes.Medium, r.spec), web, node)
			Expect(steps.Size(replacement)).To(Equal(sim.Provider.Sizes.Medium))
			Expect(replacement.Claim().Annotations).To(HaveKeyWithValue(priceApplied, "true"))
		},
	}
}

var (
	withHugePages = karpv1alpha1.NodeOverlaySpec{Capacity: corev1.ResourceList{hugePages: resource.MustParse("100Mi")}}
	usesHugePages = workload.Request(hugePages, "100Mi")
)

var addedCapacity = framework.Spec{
	ID: "alpha-11", Variant: "provisioning",
	Name:     "launches a node for a pod that asks for huge pages once an overlay adds them to a size",
	MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, smallOrMedium(sim))
		web := sim.Deploy(ctx, pool, usesHugePages)
		Eventually(ctx, web.Events).Within(timing.BatchMax + sim.Timeouts.React).Should(HaveEvent("FailedScheduling", string(hugePages)))
		Expect(pool.EverLaunched()).To(BeEmpty())

		By("adding the overlay")
		overlay(ctx, sim, pool, sim.Provider.Sizes.Medium, withHugePages)
		node := web.AwaitReady(ctx)[0]
		Expect(steps.Size(node)).To(Equal(sim.Provider.Sizes.Medium))
		Expect(node.Claim().Annotations).To(And(HaveKeyWithValue(capacityApplied, "true"), Not(HaveKey(priceApplied))))
	},
}

var consolidatedCapacity = framework.Spec{
	ID: "alpha-11", Variant: "consolidation",
	Name:     "moves a pod that asks for huge pages to a cheaper size only once an overlay adds them to that too",
	MaxNodes: 2, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim, smallOrMedium(sim))
		overlay(ctx, sim, pool, sim.Provider.Sizes.Medium, withHugePages)
		web := sim.Deploy(ctx, pool, usesHugePages)
		node := settledNode(ctx, sim, pool, web)

		By("adding them to the small size")
		replacement := surplus.ExpectReplaced(ctx, sim, overlay(ctx, sim, pool, sim.Provider.Sizes.Small, withHugePages), web, node)
		Expect(steps.Size(replacement)).To(Equal(sim.Provider.Sizes.Small))
	},
}
