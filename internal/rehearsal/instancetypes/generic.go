package instancetypes

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-sawhorse/sawhorse/internal/pricelist"
)

// The sizes of generic types, and prices that only serve to rank them.
var (
	genericCPUs      = []int64{2, 4, 8, 16, 32, 48, 64, 96, 192}
	genericGiBPerCPU = []int64{2, 4, 8}
	genericDisk      = resource.MustParse("100Gi")
)

const (
	cpuPrice, gibPrice, acceleratorPrice = 0.04, 0.006, 1.0
	spotShare                            = 0.7
	// mostMadeUp is more than any minValues that Karpenter admits.
	mostMadeUp = 64
)

// shape is the size of a type, and its name if the demand has a say in that.
type shape struct {
	name      string
	cpus, mib int64
}

// addGeneric gives a pool types that meet a demand, and reports whether there are any.
func (m *Market) addGeneric(s *stall, d demand, premium float64) bool {
	var types []pricelist.Type
	shapes := shapesFor(s, d)
	// Further rounds make more types of the same sizes, where minValues asks for more names than there are sizes.
	for round := 0; round < mostMadeUp && (round == 0 || len(types) > 0 && !m.satisfies(types, d)); round++ {
		for _, shape := range shapes {
			if shape.name == "" {
				shape.name = m.freeName(types, fmt.Sprintf("generic-%dx-%dg", shape.cpus, shape.mib>>10))
			}
			types = merged(types, m.matching([]pricelist.Type{m.generic(s, d, shape, premium)}, d))
		}
	}
	if !m.satisfies(types, d) {
		return false
	}
	s.types, m.Approximate = merged(s.types, types), true
	return true
}

// freeName numbers a name that is taken, in any pool, so that one name is one type.
func (m *Market) freeName(made []pricelist.Type, stem string) string {
	for n := 1; ; n++ {
		candidate := lo.Ternary(n == 1, stem, fmt.Sprint(stem, "-", n))
		named := func(t pricelist.Type) bool { return t.Name == candidate }
		if !slices.ContainsFunc(made, named) && !lo.SomeBy(m.stalls, func(s *stall) bool { return slices.ContainsFunc(s.types, named) }) {
			return candidate
		}
	}
}

// about returns a demand's requirements on a trait.
func (d demand) about(t trait) []*scheduling.Requirement {
	return lo.FilterMap(slices.Sorted(maps.Keys(d.needs)), func(key string, _ int) (*scheduling.Requirement, bool) {
		return d.needs[key], traitOf(key) == t && needsValue(d.needs[key])
	})
}

// shapesFor proposes sizes. Those that do not meet the demand are sorted out later.
func shapesFor(s *stall, d demand) (shapes []shape) {
	counts := slices.Clone(genericCPUs)
	for _, r := range slices.Concat(d.about(cpus), d.about(size)) {
		counts = append(counts, lo.Map(examples(r), func(value string, _ int) int64 { return cpusOfSize(value) })...)
	}
	for _, n := range lo.Compact(lo.Uniq(counts)) {
		amounts := lo.Map(genericGiBPerCPU, func(gib int64, _ int) int64 { return n * gib << 10 })
		for _, r := range d.about(memory) {
			if !lo.SomeBy(amounts, func(mib int64) bool { return r.Has(fmt.Sprint(mib)) }) {
				amounts = append(amounts, lo.Map(examples(r), func(value string, _ int) int64 { return mebibytes(value) })...)
			}
		}
		for _, mib := range amounts {
			if perCPU := mib / n; n > 0 && perCPU >= 256 && perCPU <= 64<<10 {
				shapes = append(shapes, shape{cpus: n, mib: mib})
			}
		}
	}
	named, pinned := lo.Find(d.about(name), func(r *scheduling.Requirement) bool { return r.Operator() == corev1.NodeSelectorOpIn })
	if !pinned {
		return shapes
	}
	return lo.FlatMap(sorted(named.Values()), func(typeName string, _ int) []shape {
		if known, found := lo.Find(slices.Concat(s.stock, s.types), func(t pricelist.Type) bool { return t.Name == typeName }); found {
			return []shape{{typeName, known.Capacity.Cpu().Value(), known.Capacity.Memory().Value() >> 20}}
		}
		n, gib := guessShape(typeName)
		n = lo.Ternary(n > 0, n, 16)
		return []shape{{typeName, n, n * gib << 10}}
	})
}

// mebibytes reads the value of a label for memory, which is in MiB unless it has a unit.
func mebibytes(value string) int64 {
	if mib, err := strconv.ParseInt(value, 10, 32); err == nil {
		return mib
	}
	amount, _ := resource.ParseQuantity(value) // no memory is no shape
	return amount.Value() >> 20
}

func (m *Market) generic(s *stall, d demand, form shape, premium float64) pricelist.Type {
	t := pricelist.Type{Name: form.name, Capacity: genericCapacity(s, d, form), Labels: lo.Assign(s.fixed, map[string][]string{
		corev1.LabelOSStable:   s.systems(),
		corev1.LabelArchStable: lo.Filter([]string{karpv1.ArchitectureAmd64, karpv1.ArchitectureArm64}, func(a string, _ int) bool { return s.needs.Get(corev1.LabelArchStable).Has(a) }),
	})}
	for _, key := range m.Labels {
		if !m.decidedByType(s, key) || t.Labels[key] != nil {
			continue
		}
		if values := genericLabel(t, key, d.needs); len(values) > 0 {
			t.Labels[key] = values
		}
	}
	price := float64(form.cpus)*cpuPrice + float64(form.mib)/1024*gibPrice
	for _, name := range accelerators(t.Capacity) {
		price += t.Capacity.Name(name, "").AsApproximateFloat64() * acceleratorPrice
	}
	shares := map[string]float64{karpv1.CapacityTypeOnDemand: 1, karpv1.CapacityTypeSpot: spotShare}
	if !lo.SomeBy(lo.Keys(shares), d.needs.Get(karpv1.CapacityTypeLabelKey).Has) {
		shares = map[string]float64{karpv1.CapacityTypeReserved: 1}
	}
	t.Offerings = lo.CrossJoinBy2(m.Zones, slices.Sorted(maps.Keys(shares)), func(zone, capacityType string) pricelist.Offering {
		return pricelist.Offering{Zone: zone, CapacityType: capacityType, Price: price * premium * shares[capacityType]}
	})
	return t
}

func genericCapacity(s *stall, d demand, size shape) corev1.ResourceList {
	capacity := s.configured(corev1.ResourceList{
		corev1.ResourceCPU: *resource.NewQuantity(size.cpus, resource.DecimalSI), corev1.ResourceMemory: *resource.NewQuantity(size.mib<<20, resource.BinarySI),
		corev1.ResourcePods: resource.MustParse("110"), corev1.ResourceEphemeralStorage: genericDisk,
	})
	for name, asked := range lo.OmitByKeys(d.requests, []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}) {
		switch has := capacity[name]; {
		case isAccelerator(name):
			count := max(asked.Value(), min(size.cpus/24, 8), 1)
			for _, r := range d.about(acceleratorCount) {
				if !r.Has(fmt.Sprint(count)) {
					count, _ = lo.Find(lo.RangeFrom(asked.Value(), mostMadeUp), func(n int64) bool { return r.Has(fmt.Sprint(n)) })
				}
			}
			capacity[name] = *resource.NewQuantity(count, resource.DecimalSI)
		case has.Cmp(asked) < 0: // enough for a pod on every second CPU
			enough := asked.DeepCopy()
			enough.Mul(max(size.cpus/2, 1))
			capacity[name] = enough
		}
	}
	return capacity
}

// genericLabel gives a label the value that follows from a type's size, or else those that are asked for.
func genericLabel(t pricelist.Type, key string, needs scheduling.Requirements) []string {
	r, asked := needs.Get(key), needs.Has(key) && needsValue(needs.Get(key))
	n, follows := t.Capacity.Cpu().Value(), labelOf(t, key)
	pick := func(is func(value string) bool) []string {
		return lo.CoalesceSliceOrEmpty(lo.Filter(examples(r), func(value string, _ int) bool { return is(value) }), []string{follows})
	}
	switch traitOf(key) {
	case size:
		follows = lo.CoalesceOrEmpty(follows, sizeOfCPUs(n))
		if r.Operator() == corev1.NodeSelectorOpIn {
			return pick(func(value string) bool { return cpusOfSize(value) == n || cpusOfSize(value) == 0 })
		}
		return []string{follows}
	case memory:
		if asked && !r.Has(follows) {
			// So small a number is in another unit than MiB, and says nothing of the size.
			return pick(func(value string) bool {
				return mebibytes(value) == t.Capacity.Memory().Value()>>20 || lo.Max(append(boundsOf(r), int(mebibytes(value)))) < 512
			})
		}
		return []string{follows}
	case name, cpus:
		return []string{follows}
	case other, family, acceleratorCount:
	}
	if follows != "" {
		return []string{follows}
	}
	if asked || r.MinValues() != nil {
		return examples(r)
	}
	return nil
}

var bound = regexp.MustCompile(` [<>]=(\d+)`)

// boundsOf reads a requirement's bounds from its text, since it does not tell them otherwise.
func boundsOf(r *scheduling.Requirement) []int {
	return lo.Map(bound.FindAllStringSubmatch(r.String(), -1), func(match []string, _ int) int {
		n, _ := strconv.Atoi(match[1]) // it was printed from one
		return n
	})
}

// examples are values that meet a requirement: all that it lists, or as many as its minValues.
func examples(r *scheduling.Requirement) []string {
	if r.Operator() == corev1.NodeSelectorOpIn {
		return sorted(r.Values())
	}
	var values []string
	for _, from := range append(boundsOf(r), 1) {
		for step := range mostMadeUp {
			values = append(values, strconv.Itoa(from+step), strconv.Itoa(max(from-step, 0)))
		}
	}
	return lo.Slice(lo.Filter(lo.Uniq(values), func(value string, _ int) bool { return r.Has(value) }), 0, max(lo.FromPtr(r.MinValues()), 1))
}
