package faults

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

// maxCallHits bounds the hits that a fault of calls lists. The oldest are kept.
const maxCallHits = 100

// Store answers which faults apply. The faults that it returns are shared, and must not be changed.
type Store struct {
	cache client.Reader
	api   client.Client
	// drawing spares this process's draws from conflicting with each other.
	drawing sync.Mutex
}

// NewStore returns a Store that looks faults up in cache, and saves its draws through api, which must be uncached.
func NewStore(cache client.Reader, api client.Client) *Store { return &Store{cache: cache, api: api} }

// InForce returns the faults of these types, or of all, that are in force, oldest first.
func (s *Store) InForce(ctx context.Context, types ...fault.Type) ([]*fault.Fault, error) {
	var list fault.FaultList
	if err := s.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing faults: %w", err)
	}
	var found []*fault.Fault
	for i := range list.Items {
		if f := &list.Items[i]; inForce(f) && (len(types) == 0 || slices.Contains(types, f.Spec.Type)) {
			found = append(found, f)
		}
	}
	slices.SortFunc(found, func(a, b *fault.Fault) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return found, nil
}

// Hold is a fault as it applies to one node or instance.
type Hold struct {
	*fault.Fault
	Pick fault.Pick
}

// Holding returns the faults of these types, or of all, that are placed on a node or instance.
func (s *Store) Holding(ctx context.Context, name string, types ...fault.Type) ([]Hold, error) {
	all, err := s.InForce(ctx, types...)
	var holds []Hold
	for _, f := range all {
		if pick, ok := pickOf(f, name); ok && !pick.Spared {
			holds = append(holds, Hold{f, pick})
		}
	}
	return holds, err
}

// Filter says whether a fault's parameters make it relevant. Nil lets all pass.
type Filter func(fault.Spec) bool

// Claim returns the boot faults of a type that hold an instance, drawing for it where that has not been done.
func (s *Store) Claim(ctx context.Context, subject Subject, t fault.Type, relevant Filter) ([]*fault.Fault, error) {
	all, err := s.InForce(ctx, t)
	if err != nil {
		return nil, err
	}
	var holding []*fault.Fault
	for _, f := range all {
		pick, decided := pickOf(f, subject.Name)
		if undecided(f, subject) && (relevant == nil || relevant(f.Spec)) {
			err := s.update(ctx, f, func(fresh *fault.Fault) bool {
				if pick, decided = pickOf(fresh, subject.Name); decided || exhausted(fresh) {
					return false
				}
				pick, decided = decide(fresh, subject), true
				announce(fresh)
				return true
			}, func() { decided = false })
			if err != nil {
				return nil, err
			}
		}
		if decided && !pick.Spared {
			holding = append(holding, f)
		}
	}
	return holding, nil
}

// HitCall returns the first fault of a type that hits a call, or nil.
func (s *Store) HitCall(ctx context.Context, method fault.Method, subject Subject, t fault.Type, relevant Filter) (*fault.Fault, error) {
	all, err := s.InForce(ctx, t)
	if err != nil {
		return nil, err
	}
	for _, f := range all {
		if exhausted(f) || !Matches(f.Spec.Target, subject) || (relevant != nil && !relevant(f.Spec)) {
			continue
		}
		hit := false
		err := s.update(ctx, f, func(fresh *fault.Fault) bool {
			if exhausted(fresh) {
				return false
			}
			if hit = draw(fresh); hit {
				report(fresh, fault.Hit{At: metav1.Now(), NodeClaim: subject.NodeClaim, Instance: subject.Instance, Method: method})
				fresh.Status.Hits = fresh.Status.Hits[:min(len(fresh.Status.Hits), maxCallHits)]
			}
			return true
		}, func() { hit = false })
		if err != nil {
			return nil, err
		}
		if hit {
			return f, nil
		}
	}
	return nil, nil
}

// update lets change edit the latest status of a fault, if that is still in force, and saves it if change says so.
// When another writer came first, it calls forget and starts again.
func (s *Store) update(ctx context.Context, f *fault.Fault, change func(*fault.Fault) bool, forget func()) error {
	s.drawing.Lock()
	defer s.drawing.Unlock()
	for {
		fresh, err := loop.Find[fault.Fault](ctx, s.api, f.Name)
		if err != nil || fresh == nil || fresh.UID != f.UID || !inForce(fresh) || !change(fresh) {
			return err
		}
		if err = s.api.Status().Update(ctx, fresh); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
		forget()
	}
}
