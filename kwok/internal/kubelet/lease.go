package kubelet

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	// leaseWorkers are many because real kubelets do not queue behind each other. With a few, a slow API server would
	// make a large fleet NotReady.
	leaseWorkers = 256
	// leaseHeartbeats is how long a lease lasts, as in a real kubelet.
	leaseHeartbeats = 4
)

// renewLease sends a kubelet's heartbeat, if that is alive and one is due. KWOK's lease controller will not do: once a
// kubelet stops during a renewal and soon comes back, it renews no lease of any Node again.
func (k *Kubelets) renewLease(ctx context.Context, node *corev1.Node) (time.Duration, error) {
	if s, err := k.stateOf(ctx, node); err != nil || !s.alive() {
		return 0, err
	}
	again := k.Heartbeat
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: node.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, k.Client, lease, func() error {
		if last := lease.Spec.RenewTime; last != nil && time.Since(last.Time) < k.Heartbeat {
			again = max(time.Until(last.Add(k.Heartbeat)), time.Nanosecond)
		} else {
			seconds := int32(leaseHeartbeats * k.Heartbeat.Seconds())
			lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: &node.Name, LeaseDurationSeconds: &seconds, RenewTime: new(metav1.NowMicro())}
		}
		return controllerutil.SetOwnerReference(node, lease, k.Client.Scheme())
	})
	return again, client.IgnoreAlreadyExists(err)
}
