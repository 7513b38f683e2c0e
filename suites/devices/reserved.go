package devices

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
)

var reserved = framework.Spec{
	ID:    "devices-29",
	Name:  "takes the reservation of the size that has a pod's device, and then that size on demand, though a smaller one is reserved",
	Needs: []provider.Capability{provider.Reservations}, MaxNodes: 2, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		// The card has room for one of its two partitions.
		half, sizes := a.holding("memory", 10).taking("card", counters{"memory": 10}), sim.Provider.Sizes
		s := layout{small: has(b), medium: half.times(2).onCard("card", 19)}.
			ready(ctx, sim, nodepool.CapacityTypes(karpv1.CapacityTypeReserved, karpv1.CapacityTypeOnDemand))
		reservation := func(size string) provider.Reservation {
			return provider.Reservation{ID: sim.NewName("reservation"), InstanceType: size, Zone: sim.Provider.Zones[0], Count: 1}
		}
		framework.Edit(ctx, sim, s.class, func(class *unstructured.Unstructured) {
			sim.Provider.Details.Reserve(class, reservation(sizes.Small), reservation(sizes.Medium))
		})

		web := sim.Deploy(ctx, s.Pool, s.template(ctx, one.of("a")))
		web.AwaitReady(ctx)
		web.Scale(ctx, 2)
		nodes := web.AwaitReady(ctx)
		Expect(placement.Values(nodes, karpv1.CapacityTypeLabelKey)).To(HaveExactElements(karpv1.CapacityTypeReserved, karpv1.CapacityTypeOnDemand))
		Expect(placement.Values(nodes, corev1.LabelInstanceTypeStable)).To(HaveEach(sizes.Medium))
		Expect(s.EverLaunched()).To(ConsistOf(nodes))
	},
}
