// Package loop builds controllers that suit the skipping clock: they sleep while idle and pause before a retry.
package loop

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Queue is a controller's queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// New begins a controller.
func New(mgr manager.Manager, name string) *builder.Builder {
	return builder.ControllerManagedBy(mgr).Named("sawhorse." + name).WithOptions(Options(8))
}

// Options are those of a controller with that many workers.
func Options(workers int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, 10*time.Second),
		// The default queue wakes twice a second to update its metrics. One without a name keeps none.
		NewQueue: func(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) Queue {
			return workqueue.NewTypedRateLimitingQueue(limiter)
		},
	}
}

// Each makes a reconciler of a function that returns how soon it wants the object again, or zero for its next change.
// Objects that are gone are skipped, and a write that lost a race is tried again without being logged.
func Each[T client.Object](cache client.Client, sync func(context.Context, T) (time.Duration, error)) reconcile.Reconciler {
	return reconcile.AsReconciler(cache, each[T](sync))
}

type each[T client.Object] func(context.Context, T) (time.Duration, error)

func (sync each[T]) Reconcile(ctx context.Context, object T) (reconcile.Result, error) {
	after, err := sync(ctx, object)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(after, 0)}, nil
}

// Sooner returns the shorter of two such waits, where zero is for ever.
func Sooner(a, b time.Duration) time.Duration { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// Named is the request for a cluster-scoped object.
func Named(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
}

// Requests lists objects from the cache, and returns a request for each.
func Requests(ctx context.Context, cache client.Reader, list client.ObjectList, opts ...client.ListOption) []reconcile.Request {
	var requests []reconcile.Request
	err := cache.List(ctx, list, append(opts, client.UnsafeDisableDeepCopy)...)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
			return nil
		})
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "listing from the cache")
	}
	return requests
}

// Find returns a cluster-scoped object, or nil if there is none.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, name string) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// Guarded is a merge patch that fails if the object has changed since it was read.
func Guarded(before client.Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}

// SetFinalizer adds or removes a finalizer.
func SetFinalizer(ctx context.Context, api client.Writer, object client.Object, finalizer string, present bool) error {
	before := object.DeepCopyObject().(client.Object)
	if present && controllerutil.AddFinalizer(object, finalizer) || !present && controllerutil.RemoveFinalizer(object, finalizer) {
		return api.Patch(ctx, object, Guarded(before))
	}
	return nil
}
