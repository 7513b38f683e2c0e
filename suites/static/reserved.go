package static

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// freesReservation lets the refill fail until the old instance has left the reservation.
func freesReservation(c cause) framework.Spec {
	return framework.Spec{
		ID: "static-13", Variant: c.String(),
		Name:  fmt.Sprintf("deletes a node that is %s first, with %s, where it holds the last place in the pool's only reservation", c, c.gate),
		Since: "v1.15.0", Needs: append([]provider.Capability{provider.NamedSizes, provider.Reservations}, c.needs...),
		Settings: c.gated(), MaxNodes: 3, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			only := provider.Reservation{ID: sim.NewName("reservation"), InstanceType: sim.Provider.Sizes.Small, Zone: sim.Provider.Zones[0], Count: 1}
			framework.Edit(ctx, sim, sim.NodeClass(ctx), func(class *unstructured.Unstructured) { sim.Provider.Details.Reserve(class, only) })
			pool, nodes := staticPool(ctx, sim, 1, nodepool.CapacityTypes(karpv1.CapacityTypeReserved))
			old := nodes[0]

			onset, delay := c.provoke(ctx, sim, pool, old)
			sim.AwaitDue(ctx, old.Deleted, onset, delay, timing.DisruptionLoop)
			sim.AwaitGone(ctx, sim.Timeouts.Terminate, old)
			Expect(old.DisruptionReasons()).To(ConsistOf(c.reason))
			successor := steps.AwaitNodes(ctx, sim, pool, 1)[0]
			Expect(successor.Created()).To(ComeAfter(old.Deleted()))
			Expect(successor.Claim().Labels).To(HaveKeyWithValue(sim.Provider.Details.ReservationLabel, only.ID))
		},
	}
}
