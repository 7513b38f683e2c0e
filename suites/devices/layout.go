package devices

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
)

// zone is one of the provider's first three zones. The zero value is any.
type zone string

const (
	zoneA zone = "A"
	zoneB zone = "B"
	zoneC zone = "C"
)

var zones = []zone{zoneA, zoneB, zoneC}

func (z zone) name(sim *framework.Sandbox) string { return sim.Provider.Zones[slices.Index(zones, z)] }

// layout is the devices that the pods of one pool can have.
type layout struct {
	// small, medium and large are what a node of each size has.
	small, medium, large hardware
	// network is devices that belong to no node.
	network []slice
	// zone, if set, is the only one that the pool allows.
	zone zone
	// sameNames numbers the devices of every size from gpu-0, as drivers do. Otherwise the names differ between sizes,
	// which steers clear of the bug of devices-20.
	sameNames bool
	// noAgent leaves out the device that lets a node initialize in spite of the bug of devices-21.
	noAgent bool
}

// slice is a ResourceSlice of a layout's pool on the network. Its cards get a second one.
type slice struct {
	hardware
	// zones are those that reach it. Without any, all nodes do.
	zones      []zone
	generation int64
	// missing is how many slices of its generation are never published.
	missing int64
}

func everywhere(h hardware) []slice { return []slice{{hardware: h}} }

func (h hardware) in(zones ...zone) slice { return slice{hardware: h, zones: zones} }

// site is a layout in a cluster: a NodePool, and a DeviceClass of the same name that selects only the layout's devices.
type site struct {
	*framework.Pool
	sim    *framework.Sandbox
	class  *unstructured.Unstructured
	shared map[string]string
}

// build makes a layout's objects. It does not wait for the pool to be Ready.
func (l layout) build(ctx context.Context, sim *framework.Sandbox, options ...nodepool.Option) *site {
	GinkgoHelper()
	owner, sizes := sim.NewName("devices"), sim.Provider.Sizes
	sets := slices.Concat(
		l.deviceSets(owner, "small", sizes.Small, l.small),
		l.deviceSets(owner, "medium", sizes.Medium, l.medium),
		l.deviceSets(owner, "large", sizes.Large, l.large),
	)
	class := sim.NewNodeClass(ctx, func(class *unstructured.Unstructured) { sim.Provider.Details.AttachDevices(class, sets...) })
	options = append([]nodepool.Option{nodepool.Class(class), nodepool.Sizes(sizes.Small, sizes.Medium, sizes.Large)}, options...)
	if l.zone != "" {
		options = append(options, nodepool.Allow(corev1.LabelTopologyZone, l.zone.name(sim)))
	}
	pool := sim.UnreadyNodePool(ctx, options...)
	sim.Create(ctx, &resourcev1.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: pool.Name},
		Spec: resourcev1.DeviceClassSpec{Selectors: []resourcev1.DeviceSelector{
			selector(fmt.Sprintf("device.driver == %q", driver)), one.where(fmt.Sprintf("owner == %q", owner)).Selectors[0],
		}},
	})
	l.publish(ctx, sim, owner)
	return &site{Pool: pool, sim: sim, class: class, shared: map[string]string{}}
}

// named returns the devices with names, and with the attribute by which their DeviceClass knows them.
func (h hardware) named(owner, prefix string) []gpu {
	return lo.Map(h.gpus, func(g gpu, i int) gpu {
		g.Name = cmp.Or(g.Name, fmt.Sprint(prefix, "-", i))
		return g.with("owner", text(owner))
	})
}

func apiDevices(gpus []gpu) []resourcev1.Device {
	return lo.Map(gpus, func(g gpu, _ int) resourcev1.Device { return g.Device })
}

func (l layout) deviceSets(owner, size, instanceType string, h hardware) (sets []provider.DeviceSet) {
	if l.sameNames {
		size = "gpu"
	}
	gpus := h.named(owner, size)
	if len(l.network) > 0 && !l.noAgent {
		gpus = append(gpus, has(plain).named("nobody", "agent")...)
	}
	for _, alike := range lo.PartitionBy(gpus, func(g gpu) bool { return g.rootUnknown }) {
		set := provider.DeviceSet{InstanceType: instanceType, Driver: driver, Devices: apiDevices(alike)}
		if alike[0].rootUnknown {
			set.RuntimeAttributes = []resourcev1.QualifiedName{pcieRoot}
		}
		if len(sets) == 0 {
			set.SharedCounters = h.counterSets()
		}
		sets = append(sets, set)
	}
	return sets
}

// publish makes the slices on the network, as one pool.
func (l layout) publish(ctx context.Context, sim *framework.Sandbox, owner string) {
	GinkgoHelper()
	var specs []resourcev1.ResourceSliceSpec
	counts := map[int64]int64{}
	for i, s := range l.network {
		spec := resourcev1.ResourceSliceSpec{Driver: driver, Pool: resourcev1.ResourcePool{Name: owner, Generation: s.generation}}
		if len(s.zones) == 0 {
			spec.AllNodes = new(true)
		} else {
			within := placement.In(corev1.LabelTopologyZone, lo.Map(s.zones, func(z zone, _ int) string { return z.name(sim) })...)
			spec.NodeSelector = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{within}}}}
		}
		if len(s.cards) > 0 {
			cards := spec
			cards.SharedCounters = s.counterSets()
			specs = append(specs, cards)
			counts[s.generation]++
		}
		spec.Devices = apiDevices(s.named(owner, fmt.Sprint("network", i)))
		specs = append(specs, spec)
		counts[s.generation] += 1 + s.missing
	}
	for _, spec := range specs {
		spec.Pool.ResourceSliceCount = counts[spec.Pool.Generation]
		sim.Create(ctx, &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: sim.NewName("slice")}, Spec: spec})
	}
}

// prepare makes the ResourceClaims of some pods, and returns the options of each pod. Each asks for a little less CPU
// than the one before, so that Karpenter takes them in order.
func (s *site) prepare(ctx context.Context, list []pod) [][]workload.Option {
	GinkgoHelper()
	return lo.Map(list, func(p pod, i int) []workload.Option {
		options := []workload.Option{workload.CPU(fmt.Sprintf("%dm", cmp.Or(p.milliCPU, 100)-i))}
		if p.zone != "" {
			options = append(options, workload.Select(corev1.LabelTopologyZone, p.zone.name(s.sim)))
		}
		for _, c := range p.claims {
			name, exists := s.shared[c.sharedAs]
			if !exists || c.sharedAs == "" {
				name = s.sim.NewName("claim")
				s.shared[c.sharedAs] = name
				s.sim.Create(ctx, &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: c.spec(s.Name)})
			}
			options = append(options, withClaim(corev1.PodResourceClaim{Name: name, ResourceClaimName: &name}))
		}
		return options
	})
}

// template makes a ResourceClaimTemplate, and returns the option that gives each pod a claim of its own from that.
func (s *site) template(ctx context.Context, requests ...request) workload.Option {
	GinkgoHelper()
	name := s.sim.NewName("template")
	s.sim.Create(ctx, &resourcev1.ResourceClaimTemplate{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: claim{requests: requests}.spec(s.Name)},
	})
	return withClaim(corev1.PodResourceClaim{Name: name, ResourceClaimTemplateName: &name})
}

func withClaim(claim corev1.PodResourceClaim) workload.Option {
	return func(t *workload.Template) {
		t.Pod.Spec.ResourceClaims = append(t.Pod.Spec.ResourceClaims, claim)
		resources := &t.Pod.Spec.Containers[0].Resources
		resources.Claims = append(resources.Claims, corev1.ResourceClaim{Name: claim.Name})
	}
}
