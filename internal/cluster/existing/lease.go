package existing

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// A run holds a Lease, which keeps a second run off the cluster and tells sawhorse clean a live run from a dead one.
const (
	leaseName  = "sawhorse-run"
	renewEvery = 2 * time.Second
	deadAfter  = 5 * renewEvery
)

func (c *Connection) leases() coordinationclient.LeaseInterface {
	return c.typed.CoordinationV1().Leases(metav1.NamespaceDefault)
}

// hold takes the Lease, and renews it until release.
func (c *Connection) hold(ctx context.Context, run string) (release func(context.Context) error, err error) {
	lease, err := c.leases().Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: leaseName, Labels: map[string]string{framework.RunLabel: run}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &run, RenewTime: new(metav1.NowMicro())},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("another run has just taken the cluster; wait for it to end: %w", err)
	} else if err != nil {
		return nil, err
	}
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	go wait.UntilWithContext(renewing, func(ctx context.Context) {
		renewal := fmt.Appendf(nil, `{"metadata": {"uid": %q}, "spec": {"renewTime": %q}}`, lease.UID, time.Now().UTC().Format(metav1.RFC3339Micro))
		_, _ = c.leases().Patch(ctx, leaseName, types.MergePatchType, renewal, metav1.PatchOptions{}) // the next may get through
	}, renewEvery)
	return func(ctx context.Context) error {
		stop()
		return c.dropLease(ctx, lease)
	}, nil
}

func (c *Connection) dropLease(ctx context.Context, lease *coordinationv1.Lease) error {
	return client.IgnoreNotFound(c.leases().Delete(ctx, leaseName, *metav1.NewPreconditionDeleteOptions(string(lease.UID))))
}

// deadLease returns the Lease of a run that has crashed, or nil, and an error if a run is going on.
// It waits for a renewal, since the clock of that run's machine may be wrong.
func (c *Connection) deadLease(ctx context.Context) (*coordinationv1.Lease, error) {
	first, err := c.leases().Get(ctx, leaseName, metav1.GetOptions{})
	if err != nil || first.Labels[framework.RunLabel] == "" {
		return nil, client.IgnoreNotFound(err)
	}
	silence := min(max(deadAfter-time.Since(lo.FromPtr(first.Spec.RenewTime).Time), 2*renewEvery), deadAfter)
	err = wait.PollUntilContextTimeout(ctx, renewEvery/4, silence, false, func(context.Context) (bool, error) {
		now, err := c.leases().Get(ctx, leaseName, metav1.GetOptions{})
		if err == nil && now.ResourceVersion != first.ResourceVersion {
			err = fmt.Errorf("the run %s is going on there, and a cluster takes one at a time; wait for it, or interrupt it", lo.FromPtr(now.Spec.HolderIdentity))
		}
		return false, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return first, nil
	}
	return nil, client.IgnoreNotFound(err)
}
