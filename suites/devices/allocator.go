package devices

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
)

// answered fills in what must come of a row whose pods are all alike, by asking the allocator of Kubernetes' scheduler.
func (r row) answered(ctx context.Context) row {
	GinkgoHelper()
	sizes, local := strings.Split(anySize, ", "), []hardware{r.small, r.medium, r.large}
	room := lo.Map(local, func(h hardware, _ int) int { return served(ctx, r.slicesOf(h), r.arriving) })
	// More nodes bring no more devices on the network.
	for r.refused = len(r.arriving); r.refused > 0 && slices.Max(room) > 0 && (len(r.network) == 0 || len(r.launches) == 0); {
		packed := min(r.refused, slices.Max(room))
		allowed := strings.Join(lo.Filter(sizes, func(_ string, i int) bool { return room[i] >= packed }), ", ")
		if r.zone != "" {
			allowed += " in " + string(r.zone)
		}
		r.launches, r.refused = append(r.launches, allowed), r.refused-packed
	}
	return r
}

// slicesOf returns what a node with that hardware reaches, each part as a pool of its own.
func (l layout) slicesOf(local hardware) (reached []*resourcev1.ResourceSlice) {
	parts := lo.FilterMap(l.network, func(s slice, _ int) (hardware, bool) {
		return s.hardware, len(s.zones) == 0 || slices.Contains(s.zones, l.zone)
	})
	for i, h := range append(parts, local) {
		devices := resourcev1.ResourceSliceSpec{Driver: driver, AllNodes: new(true), Pool: resourcev1.ResourcePool{Name: strings.Repeat("x", i+1), ResourceSliceCount: 2}}
		cards := devices
		devices.Devices, cards.SharedCounters = apiDevices(h.named("", "gpu")), h.counterSets()
		reached = append(reached, &resourcev1.ResourceSlice{Spec: devices}, &resourcev1.ResourceSlice{Spec: cards})
	}
	return reached
}

// served is how many of the pods get their devices on one node, one after another.
func served(ctx context.Context, reached []*resourcev1.ResourceSlice, list []pod) int {
	GinkgoHelper()
	features := structured.Features{ConsumableCapacity: true, PartitionableDevices: true, PrioritizedList: true}
	taken := structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
	for i, p := range list {
		allocator, err := structured.NewAllocator(ctx, features, taken, anyClass{}, reached, expressions())
		Expect(err).NotTo(HaveOccurred())
		results, err := allocator.Allocate(ctx, &corev1.Node{}, lo.Map(p.claims, func(c claim, _ int) *resourcev1.ResourceClaim {
			return &resourcev1.ResourceClaim{Spec: c.spec("any")}
		}))
		if !errors.Is(err, structured.ErrFailedAllocationOnNode) {
			Expect(err).NotTo(HaveOccurred())
		}
		if len(results) == 0 {
			return i
		}
		for _, result := range lo.FlatMap(results, func(r resourcev1.AllocationResult, _ int) []resourcev1.DeviceRequestAllocationResult {
			return r.Devices.Results
		}) {
			id := structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
			if result.ShareID == nil {
				taken.AllocatedDevices.Insert(id)
				continue
			}
			taken.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, result.ShareID))
			taken.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		}
	}
	return len(list)
}

var expressions = sync.OnceValue(func() *cel.Cache { return cel.NewCache(10, cel.Features{EnableConsumableCapacity: true}) })

// anyClass has a DeviceClass of every name, which selects all devices.
type anyClass struct{}

func (anyClass) List() ([]*resourcev1.DeviceClass, error)    { return nil, nil }
func (anyClass) Get(string) (*resourcev1.DeviceClass, error) { return &resourcev1.DeviceClass{}, nil }
