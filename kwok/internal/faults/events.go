package faults

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

// OnVictims is a handler for Faults of these types, or of all. It enqueues the requests for each node or instance
// that a fault has just hit, or been lifted from.
func OnVictims(requests func(ctx context.Context, victim string) []reconcile.Request, types ...fault.Type) handler.EventHandler {
	enqueue := func(ctx context.Context, f *fault.Fault, from int, queue loop.Queue) {
		if len(types) > 0 && !slices.Contains(types, f.Spec.Type) {
			return
		}
		for _, pick := range f.Status.Picks[from:] {
			for _, request := range requests(ctx, pick.Name) {
				queue.Add(request)
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, queue loop.Queue) {
			enqueue(ctx, e.Object.(*fault.Fault), 0, queue)
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue loop.Queue) {
			before, after := e.ObjectOld.(*fault.Fault), e.ObjectNew.(*fault.Fault)
			known := min(len(before.Status.Picks), len(after.Status.Picks))
			if !inForce(before) || !inForce(after) || before.UID != after.UID {
				enqueue(ctx, before, 0, queue)
				known = 0
			}
			enqueue(ctx, after, known, queue)
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue loop.Queue) {
			enqueue(ctx, e.Object.(*fault.Fault), 0, queue)
		},
	}
}

// Itself is the request for the victim, for OnVictims.
func Itself(_ context.Context, victim string) []reconcile.Request {
	return []reconcile.Request{loop.Named(victim)}
}
