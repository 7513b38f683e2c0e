package alpha

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// overlayRuleSpecs are about what overlays apply to, and which of several wins.
func overlayRuleSpecs() []framework.Spec {
	return []framework.Spec{priceRules, capacityRules, repricedOverride}
}

const (
	widget corev1.ResourceName = "sawhorse.test/widget"
	gadget corev1.ResourceName = "sawhorse.test/gadget"

	teamLabel = "sawhorse.test/team"
)

// layer is an overlay for the small size of a pool. Its methods return a changed copy.
type layer struct {
	karpv1alpha1.NodeOverlaySpec
	// refusal is the reason for which Karpenter must refuse it, if any.
	refusal string
}

func adjusting(by string) layer {
	return layer{NodeOverlaySpec: karpv1alpha1.NodeOverlaySpec{PriceAdjustment: &by}}
}

func adding(name corev1.ResourceName, amount string) layer {
	return layer{NodeOverlaySpec: karpv1alpha1.NodeOverlaySpec{Capacity: corev1.ResourceList{name: resource.MustParse(amount)}}}
}

func (l layer) weighing(weight int32) layer {
	l.Weight = &weight
	return l
}

func (l layer) where(key, value string) layer {
	l.Requirements = []karpv1alpha1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}
	return l
}

func (l layer) refused(reason string) layer {
	l.refusal = reason
	return l
}

// poolUnder makes a pool of small and medium nodes with these overlays, whose names rise, and expects Karpenter's verdict on each.
func poolUnder(ctx context.Context, sim *framework.Sandbox, layers ...layer) *framework.Pool {
	GinkgoHelper()
	pool := sim.NodePool(ctx, smallOrMedium(sim), nodepool.Label(teamLabel, "a"))
	for i, l := range layers {
		object := &karpv1alpha1.NodeOverlay{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(pool.Name, "-", i)}, Spec: *l.DeepCopy()}
		object.Spec.Requirements = append(object.Spec.Requirements,
			l.where(karpv1.NodePoolLabelKey, pool.Name).Requirements[0], l.where(corev1.LabelInstanceTypeStable, sim.Provider.Sizes.Small).Requirements[0])
		sim.Create(ctx, object)
	}
	for i, l := range layers {
		expectVerdict(ctx, sim, fmt.Sprint(pool.Name, "-", i), l.refusal)
	}
	return pool
}

// expectVerdict waits for Karpenter to accept an overlay or, if there is a reason, to refuse it.
func expectVerdict(ctx context.Context, sim *framework.Sandbox, name, refusal string) {
	GinkgoHelper()
	verdict := HaveCondition("ValidationSucceeded", metav1.ConditionTrue)
	if refusal != "" {
		verdict = HaveCondition("ValidationSucceeded", metav1.ConditionFalse, refusal)
	}
	Eventually(ctx, func() (client.Object, error) {
		object := &karpv1alpha1.NodeOverlay{}
		return object, sim.Client.Get(ctx, client.ObjectKey{Name: name}, object)
	}).Should(verdict)
}

var priceRules = framework.Spec{
	ID:    "alpha-17",
	Name:  "prices an offering by the heaviest valid overlay that matches it, and refuses the earlier of two that weigh the same",
	Needs: []provider.Capability{provider.ThreeZones}, MaxNodes: 11, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		small, medium, zones := sim.Provider.Sizes.Small, sim.Provider.Sizes.Medium, sim.Provider.Zones
		// A medium node costs about twice as much as a small one.
		dear, fair := adjusting("+150%"), adjusting("+50%")
		serve := func(layers ...layer) *framework.Workload {
			return sim.Deploy(ctx, poolUnder(ctx, sim, layers...), workload.Select(corev1.LabelTopologyZone, zones[0]))
		}
		for _, c := range []struct {
			what string
			pods *framework.Workload
			size string
		}{
			{"a small rise", serve(fair), small},
			{"a large rise", serve(dear), medium},
			{"a rise by an amount", serve(adjusting("+50")), medium},
			{"a heavier large rise", serve(dear.weighing(2), fair.weighing(1)), medium},
			{"a heavier small rise", serve(fair.weighing(1), dear), small},
			{"two of one weight", serve(fair.refused("Conflict"), dear), medium},
			{"two of one weight under a heavier one", serve(dear.weighing(1).refused("Conflict"), dear.weighing(1), fair.weighing(2)), small},
			{"two of one weight for different zones", serve(fair.where(corev1.LabelTopologyZone, zones[0]), dear.where(corev1.LabelTopologyZone, zones[1])), small},
			{"a label of the template", serve(dear.where(teamLabel, "a"), fair.where(teamLabel, "b")), medium},
			{"a label that the template lacks", serve(dear.where("sawhorse.test/absent", "a")), small},
			{"an invalid requirement", serve(dear.where(karpv1.CapacityTypeLabelKey, "borrowed").refused("RuntimeValidation")), small},
		} {
			Expect(steps.Size(c.pods.AwaitReady(ctx)[0])).To(Equal(c.size), "the size under %s", c.what)
		}
	},
}

var capacityRules = framework.Spec{
	ID:       "alpha-18",
	Name:     "adds the resources of all overlays to an instance type, each by the heaviest that names it, until they are deleted",
	MaxNodes: 6, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		serve := func(layers ...layer) *framework.Workload { return sim.Deploy(ctx, poolUnder(ctx, sim, layers...)) }
		for _, c := range []struct {
			what             string
			pods             *framework.Workload
			widgets, gadgets int
		}{
			{"different resources", serve(adding(widget, "1"), adding(gadget, "2")), 1, 2},
			{"different weights", serve(adding(widget, "1").weighing(2), adding(widget, "2").weighing(1), adding(gadget, "3")), 1, 3},
			{"one weight", serve(adding(widget, "1").refused("Conflict"), adding(widget, "2")), 2, 0},
			{"one weight under a heavier one", serve(adding(gadget, "1").weighing(1).refused("Conflict"), adding(gadget, "2").weighing(1), adding(widget, "3").weighing(2)), 3, 2},
			{"a price beside a resource", serve(adding(widget, "1"), adjusting("-10%")), 1, 0},
		} {
			capacity := c.pods.AwaitReady(ctx)[0].Claim().Status.Capacity
			Expect(capacity.Name(widget, resource.DecimalSI).Value()).To(BeEquivalentTo(c.widgets), "widgets under %s", c.what)
			Expect(capacity.Name(gadget, resource.DecimalSI).Value()).To(BeEquivalentTo(c.gadgets), "gadgets under %s", c.what)
		}

		By("deleting an overlay, which Karpenter has seen once it accepts the one that was in conflict with it")
		winner := adding(widget, "1")
		winner.Capacity[gadget] = resource.MustParse("2")
		pool := poolUnder(ctx, sim, adding(gadget, "1").refused("Conflict"), winner)
		sim.Delete(ctx, &karpv1alpha1.NodeOverlay{ObjectMeta: metav1.ObjectMeta{Name: pool.Name + "-1"}})
		expectVerdict(ctx, sim, pool.Name+"-0", "")
		Expect(sim.Deploy(ctx, pool).AwaitReady(ctx)[0].Claim().Status.Capacity).To(And(HaveKey(gadget), Not(HaveKey(widget))))
	},
}

var repricedOverride = framework.Spec{
	ID:    "alpha-19",
	Name:  "keeps the resources that an offering has beyond its instance type when an overlay changes its price",
	Needs: []provider.Capability{provider.OfferingOverrides, provider.ThreeZones}, Since: "v1.14.0", MaxNodes: 2, Takes: 2 * time.Minute,
	KnownBug: &framework.KnownBug{
		Problem: "An overlay that changes an offering's price also takes away its own capacity and overhead, so a pod that needs them gets no node.",
		Cause:   "applyPriceOverlays in nodeoverlay/store.go copies an offering without CapacityOverride and OverheadOverride",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		small := sim.Provider.Sizes.Small
		class := sim.NewNodeClass(ctx, func(class *unstructured.Unstructured) {
			sim.Provider.Details.OverrideOfferings(class, provider.OfferingOverride{InstanceType: small, Zone: sim.Provider.Zones[1], Capacity: adding(widget, "1").Capacity})
		})
		control, repriced := sim.NodePool(ctx, nodepool.Class(class)), sim.NodePool(ctx, nodepool.Class(class))
		overlay(ctx, sim, control, small, adding(gadget, "1").NodeOverlaySpec)
		overlay(ctx, sim, repriced, small, adjusting("-10%").NodeOverlaySpec)

		sim.Deploy(ctx, repriced, workload.Request(widget, "1"))
		sim.Deploy(ctx, control, workload.Request(widget, "1")).AwaitReady(ctx)
		sim.ExpectFixed(func(g Gomega) {
			g.Eventually(ctx, steps.Created(repriced, 1)).Within(timing.SeveralPasses).Should(Happen())
		})
	},
}
