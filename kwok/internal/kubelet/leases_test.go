package kubelet

import (
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/kwok/pkg/kwok/controllers"
	kwoklog "sigs.k8s.io/kwok/pkg/log"
)

func TestAKubeletThatComesBackDuringARenewalStallsNoLease(t *testing.T) {
	g := NewWithT(t)
	var held *leases
	var bounced atomic.Bool
	var renewals atomic.Int32
	held, err := newLeases(controllers.NodeLeaseControllerConfig{
		LeaseParallelism: 1, RenewInterval: 5 * time.Millisecond, RenewIntervalJitter: 0.04,
		GetLease: func(string) (*coordinationv1.Lease, bool) { return nil, false },
		MutateLeaseFunc: func(lease *coordinationv1.Lease) error {
			if lease.Name == "bystander" {
				renewals.Add(1)
			} else if !bounced.Swap(true) {
				held.ReleaseHold(lease.Name)
				held.TryHold(lease.Name)
			}
			return errors.New("there is no cluster to write to")
		},
	})
	g.Expect(err).NotTo(HaveOccurred())
	held.TryHold("rebooting")
	held.TryHold("bystander")
	g.Expect(held.Start(kwoklog.NewContext(t.Context(), kwoklog.NewLogger(io.Discard, kwoklog.LevelError)))).To(Succeed())

	g.Eventually(renewals.Load).Within(30 * time.Second).Should(BeNumerically(">", 10))
}
