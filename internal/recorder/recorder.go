// Package recorder watches a cluster and writes every change into a history.
package recorder

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// ErrGap says that objects changed while they could not be watched. The history has their later states, and may lack some before those.
var ErrGap = errors.New("the history has a gap")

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
		f := &feed{cluster: cluster, into: into, kind: s.list, filter: s.filter}
		err := f.begin(ctx)
		if _, isFaults := s.list.(*fault.FaultList); isFaults && meta.IsNoMatchError(err) {
			continue // a real cloud has no Faults
		} else if err != nil {
			return nil, errors.Join(fmt.Errorf("recording %T: %w", s.list, err), r.Stop())
		}
		r.watches.Go(func() {
			f.follow(watching, func(err error) {
				select {
				case r.gaps <- fmt.Errorf("recording %T: %w", s.list, err):
				default:
				}
			})
		})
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
