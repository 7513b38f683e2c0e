// Package upkeep does the jobs that Karpenter leaves to a provider's own controllers:
// it collects instances that have no NodeClaim, and acts on what the cloud reports of the others.
package upkeep

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

// orphanGrace is how long an instance may have no NodeClaim. Collecting at once would hide a leak by Karpenter.
const orphanGrace = time.Minute

// Controller looks after the instances.
type Controller struct {
	Client   client.Client
	Recorder events.Recorder
	Faults   *faults.Store
	// PriceList tells which real provider each pool has. It is zero outside a rehearsal.
	PriceList pricelist.List
	// AvoidOfferingOf keeps launches away from an offering that is being reclaimed.
	AvoidOfferingOf func(*instance.Instance)

	// orphaned holds, by UID, when each orphan was first seen as one.
	orphaned sync.Map
}

// Register starts the controller.
func (c *Controller) Register(_ context.Context, mgr manager.Manager) error {
	return loop.New(mgr, "upkeep").For(&instance.Instance{}).
		Watches(&karpv1.NodeClaim{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, claim client.Object) []reconcile.Request {
			return []reconcile.Request{loop.Named(instance.NameFor(claim.(*karpv1.NodeClaim)))}
		})).
		Watches(&fault.Fault{}, faults.OnVictims(faults.Itself, fault.HostFails)).
		Complete(loop.Each(c.Client, c.sync))
}

func (c *Controller) sync(ctx context.Context, inst *instance.Instance) (time.Duration, error) {
	if inst.DeletionTimestamp != nil {
		c.orphaned.Delete(inst.UID)
		return 0, nil
	}
	claim, err := loop.Find[karpv1.NodeClaim](ctx, c.Client, inst.Spec.NodeClaim)
	if err != nil {
		return 0, err
	}
	if claim == nil || claim.UID != inst.Spec.NodeClaimUID {
		return c.collect(ctx, inst)
	}
	if inst.Status.ReclaimAt != nil && claim.DeletionTimestamp == nil {
		if err := c.handleNotice(ctx, inst, claim); err != nil {
			return 0, err
		}
	}
	return c.checkStatus(ctx, inst, claim)
}

func (c *Controller) collect(ctx context.Context, inst *instance.Instance) (time.Duration, error) {
	since, _ := c.orphaned.LoadOrStore(inst.UID, time.Now())
	if wait := time.Until(since.(time.Time).Add(orphanGrace)); wait > 0 {
		return wait, nil
	}
	log.FromContext(ctx).Info("collecting an instance that has no NodeClaim", "provider-id", inst.ProviderID())
	return 0, c.Client.Delete(ctx, inst)
}
