// Package recorder watches a cluster and writes every change into a history.
package recorder

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
)

// Scope says what to record. Nodes and VolumeAttachments are always recorded in full. The zero value records everything.
type Scope struct {
	// Namespace limits pods, PDBs and events.
	Namespace string
	// Labels limit NodePools, NodeClaims and Faults.
	Labels client.MatchingLabels
}

// Sink takes the changes, as a history.History does.
type Sink interface {
	Add(at time.Time, object client.Object, gone bool) error
}

// Recorder is a set of running watches.
type Recorder struct {
	stop    context.CancelFunc
	watches sync.WaitGroup
	// gaps holds the first gap in the history.
	gaps chan error
}

type source struct {
	list   client.ObjectList
	filter client.ListOption
}

// Start records what exists, except old events, and from then on every change until Stop.
func Start(ctx context.Context, cluster client.WithWatch, scope Scope, into Sink) (*Recorder, error) {
	everywhere, namespace := client.InNamespace(""), client.InNamespace(scope.Namespace)
	sources := []source{
		{&karpv1.NodePoolList{}, scope.Labels},
		{&karpv1.NodeClaimList{}, scope.Labels},
		{&fault.FaultList{}, scope.Labels},
		{&corev1.NodeList{}, everywhere},
		{&storagev1.VolumeAttachmentList{}, everywhere},
		{&corev1.PodList{}, namespace},
		{&policyv1.PodDisruptionBudgetList{}, namespace},
		{&corev1.EventList{}, namespace},
	}
	if scope.Namespace != "" { // events about cluster-scoped objects are in the default namespace
		sources = append(sources, source{&corev1.EventList{}, client.InNamespace(metav1.NamespaceDefault)})
	}

	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	r := &Recorder{stop: stop, gaps: make(chan error, 1)}
	for _, s := range sources {
		version, err := s.recordExisting(ctx, cluster, into)
		if _, isFaults := s.list.(*fault.FaultList); isFaults && meta.IsNoMatchError(err) {
			continue // a real cloud has no Faults
		}
		if err == nil {
			err = r.follow(watching, cluster, s, version, into)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("recording %T: %w", s.list, err), r.Stop())
		}
	}
	return r, nil
}

// Stop ends the recording, and returns an error if the history has a gap.
func (r *Recorder) Stop() error {
	r.stop()
	r.watches.Wait()
	select {
	case gap := <-r.gaps:
		return gap
	default:
		return nil
	}
}

// Wait is Stop, once the context has ended or the history has a gap.
func (r *Recorder) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return r.Stop()
	case gap := <-r.gaps:
		return errors.Join(gap, r.Stop())
	}
}

// recordExisting returns the resource version from which to watch.
func (s source) recordExisting(ctx context.Context, cluster client.Client, into Sink) (string, error) {
	if _, isEvents := s.list.(*corev1.EventList); isEvents {
		err := cluster.List(ctx, s.list, s.filter, client.Limit(1))
		return s.list.GetResourceVersion(), err
	}
	if err := cluster.List(ctx, s.list, s.filter); err != nil {
		return "", err
	}
	return s.list.GetResourceVersion(), meta.EachListItem(s.list, func(item runtime.Object) error {
		return record(into, watch.Event{Type: watch.Added, Object: item})
	})
}

// follow uses a retrying watch and not an informer, which would hide a gap by listing again.
func (r *Recorder) follow(ctx context.Context, cluster client.WithWatch, s source, version string, into Sink) error {
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, version, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			// A watch of Events has no bookmarks, so one that the server ends after a quiet hour could not be resumed.
			options.TimeoutSeconds = new(int64(math.MaxInt32))
			return cluster.Watch(ctx, s.list, s.filter, &client.ListOptions{Raw: &options})
		},
	})
	if err != nil {
		return err
	}
	r.watches.Go(func() {
		for event := range watcher.ResultChan() {
			if err := record(into, event); err != nil {
				select {
				case r.gaps <- fmt.Errorf("the history of %T has a gap: %w", s.list, err):
				default:
				}
			}
		}
	})
	return nil
}

func record(into Sink, event watch.Event) error {
	object, ok := event.Object.(client.Object)
	if !ok {
		return apierrors.FromObject(event.Object)
	}
	if said, isEvent := object.(*corev1.Event); isEvent && (event.Type == watch.Deleted || said.InvolvedObject.Name == "") {
		return nil // an event that expires has not happened again, and one about no object tells nothing
	}
	object.SetManagedFields(nil)
	return into.Add(time.Now(), object, event.Type == watch.Deleted)
}
