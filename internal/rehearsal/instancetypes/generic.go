package instancetypes

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
)

// The sizes of generic types, and prices that only serve to rank them.
var (
	genericCPUs      = []int64{2, 4, 8, 16, 32, 48, 64, 96, 192}
	genericGiBPerCPU = []int64{2, 4, 8}
)

const (
	cpuPrice, gibPrice, acceleratorPrice = 0.04, 0.006, 1.0
	// spotShare is of the price on demand. No provider publishes its spot prices.
	spotShare = 0.7
	// mostMadeUp is more than any minValues that Karpenter admits.
	mostMadeUp = 64
)

// shape is the size of a type, and its name if the demand has a say in that.
type shape struct {
	name      string
	cpus, mib int64
}

// addGeneric gives a pool types that meet a demand, and reports whether there are any.
func (c *Catalogue) addGeneric(p *pool, d demand, premium float64) bool {
	var types []pricelist.Type
	shapes := shapesFor(p, d)
	// Further rounds make more types of the same sizes, where minValues asks for more names than there are sizes.
	for round := 0; round < mostMadeUp && (round == 0 || len(types) > 0 && !c.satisfies(types, d)); round++ {
		for _, shape := range shapes {
			if shape.name == "" {
				shape.name = c.freeName(p, types, fmt.Sprintf("generic-%dx-%dg", shape.cpus, shape.mib>>10))
			}
			types = merged(types, c.matching([]pricelist.Type{c.generic(p, d, shape, premium)}, d))
		}
	}
	if !c.satisfies(types, d) {
		return false
	}
	p.types, p.generic, c.Approximate = merged(p.types, types), merged(p.generic, types), true
	return true
}

// freeName numbers a name that is taken, so that one name is one type. Only the same pool under another version of its
// NodeClass shares names, so that a node still finds its type after an edit.
func (c *Catalogue) freeName(p *pool, made []pricelist.Type, stem string) string {
	taken := slices.Clone(made)
	for _, other := range c.pools {
		if other == p || other.Pool != p.Pool {
			taken = append(taken, other.generic...)
		}
	}
	candidate := stem
	for n := 2; slices.ContainsFunc(taken, func(t pricelist.Type) bool { return t.Name == candidate }); n++ {
		candidate = fmt.Sprint(stem, "-", n)
	}
	return candidate
}

// about returns a demand's requirements on a trait.
func (d demand) about(t trait) []*scheduling.Requirement {
	return lo.FilterMap(slices.Sorted(maps.Keys(d.needs)), func(key string, _ int) (*scheduling.Requirement, bool) {
		return d.needs[key], traitOf(key) == t && needsValue(d.needs[key])
	})
}

// shapesFor proposes sizes. Those that do not meet the demand are sorted out later.
func shapesFor(p *pool, d demand) (shapes []shape) {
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
		if p.source != nil {
			if known, found := lo.Find(p.source.machines, func(m machine) bool { return m.Name == typeName }); found {
				return []shape{{typeName, known.CPUs, known.MemoryMiB}}
			}
		}
		n, gib := guessShape(typeName)
		return []shape{{typeName, n, n * gib << 10}}
	})
}

// mebibytes reads the value of a label for memory, which is in MiB unless it has a unit.
func mebibytes(value string) int64 {
	if mib, err := strconv.ParseInt(value, 10, 32); err == nil {
		return mib
	}
	amount, _ := resource.ParseQuantity(value) // A value that is no amount gives 0, which no shape has.
	return amount.Value() >> 20
}

func (c *Catalogue) generic(p *pool, d demand, form shape, premium float64) pricelist.Type {
	m := machine{
		Machine: clouds.Machine{Name: form.name, CPUs: form.cpus, MemoryMiB: form.mib, Resources: genericResources(p, d, form)},
		labels: map[string][]string{
			corev1.LabelOSStable: p.systems(),
			corev1.LabelArchStable: lo.Filter([]string{karpv1.ArchitectureAmd64, karpv1.ArchitectureArm64}, func(arch string, _ int) bool {
				return p.needs.Get(corev1.LabelArchStable).Has(arch)
			}),
		},
	}
	t := p.typeOf(m)
	for _, key := range c.Labels {
		if !c.decidedByType(p, key) || t.Labels[key] != nil {
			continue
		}
		if values := genericLabel(m.Machine, key, d.needs); len(values) > 0 {
			t.Labels[key] = values
		}
	}
	shares := map[string]float64{karpv1.CapacityTypeOnDemand: 1, karpv1.CapacityTypeSpot: spotShare}
	if !lo.SomeBy(lo.Keys(shares), d.needs.Get(karpv1.CapacityTypeLabelKey).Has) {
		shares = map[string]float64{karpv1.CapacityTypeReserved: 1}
	}
	t.Offerings = lo.CrossJoinBy2(p.zones, slices.Sorted(maps.Keys(shares)), func(zone, capacityType string) pricelist.Offering {
		return pricelist.Offering{Zone: zone, CapacityType: capacityType, Price: estimatedPrice(m.Machine) * premium * shares[capacityType]}
	})
	return t
}

// estimatedPrice ranks a type whose price is not known.
func estimatedPrice(m clouds.Machine) float64 {
	price := float64(m.CPUs)*cpuPrice + float64(m.MemoryMiB)/1024*gibPrice
	for _, name := range accelerators(m.Resources) {
		price += m.Resources.Name(name, "").AsApproximateFloat64() * acceleratorPrice
	}
	return price
}

// genericResources are those that a demand asks for, besides the ones that the size and the NodeClass decide.
func genericResources(p *pool, d demand, form shape) corev1.ResourceList {
	usual := p.cloud.Node(clouds.Machine{}, p.class, p.sizing).Capacity
	made := corev1.ResourceList{}
	for name, asked := range lo.OmitByKeys(d.requests, []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}) {
		switch {
		case isAccelerator(name):
			count := max(asked.Value(), min(form.cpus/24, 8), 1)
			for _, r := range d.about(acceleratorCount) {
				if !r.Has(fmt.Sprint(count)) {
					count, _ = lo.Find(lo.RangeFrom(asked.Value(), mostMadeUp), func(n int64) bool { return r.Has(fmt.Sprint(n)) })
				}
			}
			made[name] = *resource.NewQuantity(count, resource.DecimalSI)
		case name == corev1.ResourceEphemeralStorage && p.cloud != "" && p.classGiven: // The disk is known.
		case asked.Cmp(usual[name]) > 0:
			enough := asked.DeepCopy()
			enough.Mul(max(form.cpus/2, 1)) // That is for a pod on every second CPU.
			made[name] = enough
		}
	}
	return made
}

// genericLabel gives a label the value that follows from a type's size, or else those that are asked for.
func genericLabel(m clouds.Machine, key string, needs scheduling.Requirements) []string {
	r, asked := needs.Get(key), needs.Has(key) && needsValue(needs.Get(key))
	n, follows := m.CPUs, labelOf(m, key)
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
				return mebibytes(value) == m.MemoryMiB || lo.Max(append(boundsOf(r), int(mebibytes(value)))) < 512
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
		return lo.Filter(examples(r), func(value string, _ int) bool {
			return !strings.HasSuffix(key, "/sku-family") || suitsAzureFamily(m, value)
		})
	}
	return nil
}

var bound = regexp.MustCompile(` [<>]=(\d+)`)

// boundsOf reads a requirement's bounds from its text, since it does not tell them otherwise.
func boundsOf(r *scheduling.Requirement) []int {
	return lo.Map(bound.FindAllStringSubmatch(r.String(), -1), func(match []string, _ int) int {
		n, _ := strconv.Atoi(match[1]) // It was printed from a number.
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
