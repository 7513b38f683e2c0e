package instancetypes

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
)

// reservedDiscount makes a reservation, which is paid for, almost free, as AWS's provider does.
const reservedDiscount = 1e-7

// pool is one version of a NodePool under one version of its NodeClass.
type pool struct {
	*fleet.Pool
	needs  scheduling.Requirements
	cloud  clouds.Cloud
	sizing clouds.Sizing

	class clouds.NodeClass
	// image tells the versions of the NodeClass apart, and classGiven is false while the files have none.
	image      string
	classGiven bool

	zones []string
	// fixed are the labels that all its nodes have.
	fixed map[string][]string
	// source is nil for a cloud that has no list of types.
	source *source
	// all are the source's types. types are those that the pool admits, with the generic ones.
	all, types, generic []pricelist.Type
}

func (c *Catalogue) readPools(f *fleet.Fleet, opts Options) error {
	sources := map[string]*source{}
	for _, given := range f.Pools {
		group := given.Class.Group
		if !lo.HasKey(sources, group) {
			var err error
			if sources[group], err = sourceFor(given.Class.GroupKind(), opts.File); err != nil {
				return err
			}
		}
		var before clouds.NodeClass
		for i, version := range given.Class.Versions {
			p := &pool{
				Pool: given, needs: poolRequirements(given), source: sources[group], sizing: opts.Sizing,
				cloud: cmp.Or(opts.Cloud, clouds.Of(given.Class.GroupKind())), image: version.Image, classGiven: version.Source != nil,
			}
			if p.classGiven {
				var problems []string
				p.class, problems = clouds.ReadNodeClass(version.Source.Unstructured)
				for _, problem := range problems {
					c.notes.Warnings.Add("%s %s (%s): %s", given.Class.Kind, given.Class.Name, version.Source.Place(), problem)
				}
			}
			if p.class.Zones == nil { // An edit leaves the status as it is.
				p.class.Zones = before.Zones
			}
			if p.class.Reserves && p.class.Reservations == nil {
				p.class.Reservations = before.Reservations
			}
			if p.class.ImageFamily == "" && slices.Equal(p.systems(), []string{string(corev1.Windows)}) {
				p.class.ImageFamily = "windows2022"
			}
			// An edit that gives all the files again mostly leaves the NodeClass as it was.
			if i == 0 || p.image != given.Class.Versions[i-1].Image || !maps.Equal(p.class.Zones, before.Zones) {
				c.pools = append(c.pools, p)
			}
			before = p.class
		}
	}
	return nil
}

// typesFrom returns the types of a pool's source as that pool's nodes would have them.
func (c *Catalogue) typesFrom(p *pool) (types []pricelist.Type) {
	systems := p.systems()
	for _, m := range p.source.machines {
		t := p.typeOf(m)
		t.Labels[corev1.LabelOSStable] = lo.Intersect(m.labels[corev1.LabelOSStable], systems)
		t.Offerings = p.offeringsOf(m)
		if len(t.Labels[corev1.LabelOSStable]) == 0 || !p.hasImageFor(t) {
			continue
		}
		for _, key := range c.Labels {
			if !p.source.ofEC2 && p.isProviders(key) && t.Labels[key] == nil {
				if value := labelOf(m.Machine, key); value != "" {
					t.Labels[key] = []string{value}
				}
			}
		}
		types = append(types, t)
	}
	return types
}

func (p *pool) hasImageFor(t pricelist.Type) bool {
	if p.class.ImageFamily == "al2023" && t.Family == "a1" { // It does not run on the first Graviton.
		return false
	}
	return len(p.class.Architectures) == 0 || lo.Some(p.class.Architectures, t.Labels[corev1.LabelArchStable])
}

func (p *pool) typeOf(m machine) pricelist.Type {
	return pricelist.Type{Name: m.Name, Family: familyOf(m.Machine), Node: p.cloud.Node(m.Machine, p.class, p.sizing), Labels: lo.Assign(m.labels, p.fixed)}
}

// offeringsOf takes a type to be sold in the zones that its source has not heard of, at its first price.
func (p *pool) offeringsOf(m machine) (offerings []pricelist.Offering) {
	anywhere := lo.UniqBy(m.offerings, func(o pricelist.Offering) string { return o.CapacityType })
	for _, zone := range p.zones {
		sold := anywhere
		if slices.Contains(p.source.zones, zone) {
			sold = lo.Filter(m.offerings, func(o pricelist.Offering, _ int) bool { return o.Zone == zone })
		}
		for _, o := range sold {
			offerings = append(offerings, pricelist.Offering{Zone: zone, CapacityType: o.CapacityType, Price: o.Price})
			if o.CapacityType == karpv1.CapacityTypeOnDemand && p.reserves(m.Name, zone) {
				offerings = append(offerings, pricelist.Offering{Zone: zone, CapacityType: karpv1.CapacityTypeReserved, Price: o.Price * reservedDiscount})
			}
		}
	}
	return offerings
}

// reserves goes by the status of the NodeClass. Without one, a pool that admits nothing else is taken to have what it needs.
func (p *pool) reserves(typeName, zone string) bool {
	if len(p.class.Reservations) > 0 {
		return slices.Contains(p.class.Reservations, clouds.Reservation{InstanceType: typeName, Zone: zone})
	}
	return p.source.ofEC2 && p.onlyReserved() && (p.class.Reserves || !p.classGiven)
}

func (p *pool) onlyReserved() bool {
	admitted := p.needs.Get(karpv1.CapacityTypeLabelKey)
	return !admitted.Has(karpv1.CapacityTypeOnDemand) && !admitted.Has(karpv1.CapacityTypeSpot)
}

// has reports whether any of a pool's types has a resource.
func (p *pool) has(resource corev1.ResourceName) bool {
	return lo.SomeBy(p.types, func(t pricelist.Type) bool { return lo.HasKey(t.Capacity, resource) })
}

// listed keeps the requirements on which a pool's source has something to say.
func (p *pool) listed(all scheduling.Requirements) scheduling.Requirements {
	return lo.PickBy(all, func(key string, _ *scheduling.Requirement) bool {
		return key == corev1.LabelTopologyZone || lo.SomeBy(p.all, func(t pricelist.Type) bool { return len(valuesOf(t, key)) > 0 })
	})
}

// beyondSource narrows a demand to the types that may exist although a pool's source lacks them, if there can be any.
// The list of EC2's types is complete, but for families that are newer than it.
func (p *pool) beyondSource(d demand) (demand, bool) {
	if p.source == nil || !p.source.ofEC2 {
		return d, true
	}
	for _, r := range slices.Concat(d.about(name), d.about(family)) {
		newer := lo.Filter(r.Values(), func(value string, _ int) bool { return isNewerFamily(value) })
		if r.Operator() == corev1.NodeSelectorOpIn && len(newer) > 0 {
			d.needs = scheduling.NewRequirements(append(d.needs.Values(), scheduling.NewRequirement(r.Key, corev1.NodeSelectorOpIn, newer...))...)
			return d, true
		}
	}
	return d, false
}
