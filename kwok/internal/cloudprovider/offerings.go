package cloudprovider

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpenter "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/names"
)

const (
	// refusalMemory is how long the offerings of a Remembered fault count as unavailable after it has refused a launch.
	refusalMemory = 3 * time.Minute
	// reservedDiscount makes a reservation, which is paid for, almost free, and keeps the order of sizes.
	reservedDiscount = 1e-7
)

// GetInstanceTypes implements CloudProvider.
func (p *Provider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*karpenter.InstanceType, error) {
	if pool == nil {
		pool = &karpv1.NodePool{}
	}
	poolLabels := lo.Assign(pool.Labels, pool.Spec.Template.Labels, labels.Set{karpv1.NodePoolLabelKey: pool.Name})
	var offered []*karpenter.InstanceType
	err := p.serve(ctx, &call{method: fault.GetInstanceTypes, subject: faults.Subject{Labels: poolLabels}}, func() error {
		class, err := nodeClass(ctx, p.Cache, pool.Spec.Template.Spec.NodeClassRef)
		if err == nil {
			offered, err = p.offer(ctx, p.Cache, pool.Name, class)
		}
		return err
	})
	return offered, err
}

// offer returns the catalogue as it stands for one pool: with the reservations of its NodeClass, which may be nil,
// and without the offerings that were lately refused. It copies only the types that it changes.
func (p *Provider) offer(ctx context.Context, ledger client.Reader, pool string, class *kwokv1.KWOKNodeClass) ([]*karpenter.InstanceType, error) {
	offered := slices.Clone(lo.ValueOr(p.Listed, pool, p.InstanceTypes)) // Karpenter sorts it in place
	if class != nil && options.FromContext(ctx).FeatureGates.ReservedCapacity {
		reservations, _ := reservationsOf(class) // the NodeClass's status tells of the error
		for _, reservation := range reservations {
			var taken instance.InstanceList
			if err := ledger.List(ctx, &taken, client.MatchingLabels{names.ReservationLabel: reservation.ID}); err != nil {
				return nil, err
			}
			if i := slices.IndexFunc(offered, func(t *karpenter.InstanceType) bool { return t.Name == reservation.InstanceType }); i >= 0 {
				offered[i] = withReservation(offered[i], reservation, max(reservation.Count-len(taken.Items), 0))
			}
		}
	}
	shortages, err := p.Board.InForce(ctx, fault.InsufficientCapacity)
	for _, shortage := range shortages {
		if p.refusals.recent(shortage, pool) {
			for i, t := range offered {
				offered[i] = without(t, shortage.Spec.Offerings)
			}
		}
	}
	return offered, err
}

func onDemandIn(t *karpenter.InstanceType, zone string) (*karpenter.Offering, bool) {
	return lo.Find(t.Offerings, func(o *karpenter.Offering) bool {
		return o.Zone() == zone && o.CapacityType() == karpv1.CapacityTypeOnDemand
	})
}

func withReservation(plain *karpenter.InstanceType, reservation provider.Reservation, free int) *karpenter.InstanceType {
	onDemand, ok := onDemandIn(plain, reservation.Zone)
	if !ok {
		return plain
	}
	reserved := &karpenter.Offering{
		Requirements: maps.Clone(onDemand.Requirements), Price: onDemand.Price * reservedDiscount, Available: true, ReservationCapacity: free,
	}
	t := plain.DeepCopy()
	t.Offerings = append(t.Offerings, reserved)
	for key, value := range map[string]string{karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeReserved, names.ReservationLabel: reservation.ID} {
		require(reserved.Requirements, key, value)
		require(t.Requirements, key, append(t.Requirements.Get(key).Values(), value)...)
	}
	return t
}

// without returns a type in which the selected offerings are unavailable.
func without(t *karpenter.InstanceType, selected fault.Offerings) *karpenter.InstanceType {
	result := t
	for i, offering := range t.Offerings {
		if selects(selected, t, offering) {
			if result == t {
				result = t.DeepCopy()
			}
			result.Offerings[i].Available = false
		}
	}
	return result
}

func selects(selected fault.Offerings, t *karpenter.InstanceType, offering *karpenter.Offering) bool {
	allows := func(values []string, value string) bool { return len(values) == 0 || slices.Contains(values, value) }
	return allows(selected.InstanceTypes, t.Name) && allows(selected.Zones, offering.Zone()) &&
		allows(selected.CapacityTypes, offering.CapacityType())
}

// refusals remembers when each fault last refused a launch to each pool. Like a real provider's memory,
// it does not survive a restart.
type refusals struct {
	mu   sync.Mutex
	last map[refusal]time.Time
}

type refusal struct {
	fault types.UID
	pool  string
}

func (r *refusals) note(f *fault.Fault, pool string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = lo.PickBy(r.last, func(_ refusal, at time.Time) bool { return time.Since(at) < refusalMemory })
	r.last[refusal{f.UID, pool}] = time.Now()
}

func (r *refusals) recent(f *fault.Fault, pool string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.last[refusal{f.UID, pool}]) < refusalMemory
}
