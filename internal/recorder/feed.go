package recorder

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// feed records one kind of object. It is no informer, which would hide a gap by listing again.
type feed struct {
	cluster client.WithWatch
	into    Sink
	kind    client.ObjectList
	filter  client.ListOption

	// version is the resource version up to which all has been recorded.
	version string
	// existing has the last state of each object. Events are left out, since their deletion means nothing.
	existing map[types.UID]client.Object
}

func (f *feed) ofEvents() bool {
	_, events := f.kind.(*corev1.EventList)
	return events
}

// begin records what exists, except events.
func (f *feed) begin(ctx context.Context) error {
	f.existing = map[types.UID]client.Object{}
	if f.ofEvents() {
		var events corev1.EventList
		err := f.cluster.List(ctx, &events, f.filter, client.Limit(1))
		f.version = events.ResourceVersion
		return err
	}
	list, err := f.list(ctx)
	if err == nil {
		_, err = f.catchUp(list)
	}
	return err
}

// follow records changes until ctx ends. It lists again whenever a watch cannot be resumed, as after a restart of the API server.
func (f *feed) follow(ctx context.Context, report func(error)) {
	for {
		if err := f.watch(ctx); err != nil {
			report(err)
		}
		list, err := f.list(ctx)
		for ; err != nil; list, err = f.list(ctx) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
		}
		// An event holds its own count and times, so one that was missed loses nothing by being listed.
		if missed, err := f.catchUp(list); err != nil {
			report(err)
		} else if missed && !f.ofEvents() {
			report(ErrGap)
		}
	}
}

// watch returns nil once it cannot go on from f.version, and an error if a change could not be recorded.
func (f *feed) watch(ctx context.Context) error {
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, f.version, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			// A watch of Events has no bookmarks, so one that the server ends after a quiet hour could not be resumed.
			options.TimeoutSeconds = new(int64(math.MaxInt32))
			return f.cluster.Watch(ctx, f.kind, f.filter, &client.ListOptions{Raw: &options})
		},
	})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		object, ok := event.Object.(client.Object)
		if !ok {
			break // it is the server's refusal, such as 410 Gone
		}
		f.version = object.GetResourceVersion()
		if err := f.record(object, event.Type == watch.Deleted); err != nil {
			return err
		}
	}
	return nil
}

func (f *feed) list(ctx context.Context) (client.ObjectList, error) {
	list, _ := f.kind.DeepCopyObject().(client.ObjectList)
	return list, f.cluster.List(ctx, list, f.filter)
}

// catchUp records how a list differs from what has been recorded, and reports whether it does.
func (f *feed) catchUp(list client.ObjectList) (differs bool, err error) {
	items, err := meta.ExtractList(list)
	if err != nil {
		return false, err
	}
	since, gone := f.version, maps.Clone(f.existing)
	f.version = list.GetResourceVersion()
	for _, item := range items {
		object, _ := item.(client.Object)
		delete(gone, object.GetUID())
		if order, unordered := resourceversion.CompareResourceVersion(object.GetResourceVersion(), since); order > 0 || unordered != nil {
			differs, err = true, cmp.Or(err, f.record(object, false))
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(gone)) {
		last, _ := gone[uid].DeepCopyObject().(client.Object)
		differs, err = true, cmp.Or(err, f.record(last, true))
	}
	return differs, err
}

func (f *feed) record(object client.Object, gone bool) error {
	switch event, isEvent := object.(*corev1.Event); {
	case isEvent && (gone || event.InvolvedObject.Name == ""):
		return nil // an event that expires has not happened again, and one about no object tells nothing
	case gone:
		delete(f.existing, object.GetUID())
	case !isEvent:
		f.existing[object.GetUID()] = object
	}
	object.SetManagedFields(nil)
	return f.into.Add(time.Now(), object, gone)
}
