package faults

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

// Acknowledger runs in the provider's process. The provider reads faults from a cache, so only that process can tell
// when one of its faults is in force, or no longer: it announces and releases them as its cache learns of them.
type Acknowledger struct{ Client client.Client }

// Register starts the acknowledger.
func (a Acknowledger) Register(_ context.Context, mgr manager.Manager) error {
	return loop.New(mgr, "acknowledger").For(&fault.Fault{}).Complete(loop.Each(a.Client, a.Sync))
}

// Sync confirms what the cache has seen of a fault.
func (a Acknowledger) Sync(ctx context.Context, f *fault.Fault) (time.Duration, error) {
	switch {
	case !needsAcknowledging(f):
	case f.DeletionTimestamp != nil:
		return 0, loop.SetFinalizer(ctx, a.Client, f, finalizer, false)
	case inForce(f) && unannounced(f):
		announce(f)
		return 0, a.Client.Status().Update(ctx, f)
	}
	return 0, nil
}

// needsAcknowledging reports whether the provider has something to see. A placed fault means nothing to it until it is placed.
func needsAcknowledging(f *fault.Fault) bool {
	return inProvider(f.Spec.Type) && (!placed(f.Spec.Type) || len(f.Status.Picks) > 0)
}
