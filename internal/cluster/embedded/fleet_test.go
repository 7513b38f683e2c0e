package embedded_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded/embeddedtest"
)

func TestALargeFleetStaysReadyOnFewerHeartbeats(t *testing.T) {
	const anchor = "sawhorse-anchor"
	g, ctx := NewWithT(t), t.Context()
	c := embeddedtest.Start(t, func(opts *embedded.Options) { opts.Fleet = 1000 })
	node := func() *corev1.Node {
		found := &corev1.Node{}
		g.Expect(c.Client.Get(ctx, client.ObjectKey{Name: anchor}, found)).To(Succeed())
		return found
	}
	renewed := func() time.Time {
		lease := &coordinationv1.Lease{}
		g.Expect(c.Client.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: anchor}, lease)).To(Succeed())
		return lease.Spec.RenewTime.Time
	}

	c.Skip(t, 10*time.Second)
	before, first := node(), renewed()
	c.Skip(t, 2*time.Minute)
	g.Expect(renewed().Sub(first)).To(BeNumerically("~", 102*time.Second, 4*time.Second))
	g.Expect(node().Status.Conditions).To(Equal(before.Status.Conditions))
}
