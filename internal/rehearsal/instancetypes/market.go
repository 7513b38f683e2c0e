// Package instancetypes decides what the fake cloud sells in a rehearsal: its zones, and the instance types of each pool.
//
// A pool gets those types of a catalogue that it admits. Where they cannot satisfy the pool, or a pod, for want of
// something that the catalogue does not know of, generic types are made that do.
package instancetypes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-sawhorse/sawhorse/internal/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// Market is what the cloud sells.
type Market struct {
	pricelist.List
	Zones []string
	// MainZone is where most pods should land, since the cloud takes the first zone that will do.
	MainZone string
	// Approximate is set if generic types stand in.
	Approximate bool
	// Sources name the catalogues that were used.
	Sources []string

	notes  *report.Notes
	stalls []*stall
}

// Files are catalogues in the format of Karpenter's KWOK provider.
type Files struct {
	// AWS serves the pools of AWS, unless Own is set, which serves all.
	AWS, Own string
}

// stall is what is on offer to one version of a pool.
type stall struct {
	*fleet.Pool
	needs scheduling.Requirements
	// fixed are the labels that all its nodes have.
	fixed map[string][]string
	// catalogue is nil for a cloud that has none. Of its types, stock are all and types those that the pool admits.
	catalogue    *catalogue
	stock, types []pricelist.Type
}

// Open works out the market for a fleet.
func Open(f *fleet.Fleet, files Files, notes *report.Notes) (*Market, error) {
	return open(f, files, map[string]*catalogue{}, notes)
}

func open(f *fleet.Fleet, files Files, catalogues map[string]*catalogue, notes *report.Notes) (*Market, error) {
	m := &Market{notes: notes}
	for _, pool := range f.Pools {
		s := &stall{Pool: pool, needs: poolRequirements(pool)}
		var err error
		if s.catalogue, err = catalogueFor(pool.Class.Group, files, catalogues); err != nil {
			return nil, err
		}
		m.stalls = append(m.stalls, s)
	}
	m.chooseZones(f)
	for _, s := range m.stalls {
		s.fixed = m.fixedLabels(s)
	}
	m.registerLabels(f)
	for _, s := range m.stalls {
		m.stockUp(s)
	}
	for _, w := range f.Workloads {
		if w.Kind != "DaemonSet" { // which goes where there is a node anyway
			m.provideFor(w)
		}
	}
	m.publish()
	m.MainZone = m.mainZone(f)
	return m, nil
}

// stockUp gives a pool its types.
func (m *Market) stockUp(s *stall) {
	if s.catalogue != nil {
		s.stock = s.catalogue.typesFor(s, m.Zones, m.Labels)
	}
	own := demand{needs: m.typeRequirements(s, s.needs)}
	s.types = m.matching(s.stock, own)
	if len(s.types) > 0 {
		m.Sources = lo.Union(m.Sources, []string{s.catalogue.name})
		m.noteUnlisted(s)
	}
	if m.satisfies(s.types, own) {
		return
	}
	why := "there is no catalogue for " + s.Class.Kind + "; --instance-types takes one"
	if s.catalogue != nil {
		why = "the catalogue cannot satisfy " + m.lacking(s, own)
	}
	if m.addGeneric(s, own, 1) {
		m.notes.Substituted.Add("NodePool %s gets generic instance types, since %s", s.Name, why)
	}
}

// provideFor adds generic types for a pod that no pool has a type for, if a real cloud might.
func (m *Market) provideFor(w *fleet.Workload) {
	var wanting []lo.Tuple2[*stall, demand]
	for _, s := range m.stalls {
		for _, d := range m.demandsOf(&w.Pod, s) {
			if m.satisfies(s.types, d) {
				return
			}
			if !m.ruledOut(s, d) {
				wanting = append(wanting, lo.T2(s, d))
			}
		}
	}
	likely := lo.Filter(wanting, func(want lo.Tuple2[*stall, demand], _ int) bool { return want.A.meantForAccelerators() })
	if len(likely) == 0 || len(accelerators(requestsOf(&w.Pod))) == 0 {
		likely = wanting
	}
	for _, want := range likely {
		s, d := want.Unpack()
		lacking := m.lacking(s, d)
		// They cost more, so that other pods keep to the types that they would have had.
		if !m.satisfies(s.types, d) && m.addGeneric(s, d, 2) {
			m.notes.Substituted.Add("NodePool %s gets generic instance types for %s, which asks for %s", s.Name, w.Name, lacking)
			if names := accelerators(d.requests); len(names) > 0 && !m.MayHave(s.Name, names[0]) {
				m.notes.Warnings.Add("NodePool %s admits no family that has %s in the real cloud, where %s would get no node from it", s.Name, names[0], w.Name)
			}
		}
	}
}

// ruledOut reports whether the catalogue knows enough to tell that no instance type would do.
func (m *Market) ruledOut(s *stall, d demand) bool {
	if lo.SomeBy(lo.Keys(d.requests), func(name corev1.ResourceName) bool {
		return !suppliable(name) && !lo.SomeBy(s.types, func(t pricelist.Type) bool { return lo.HasKey(t.Capacity, name) })
	}) {
		return true
	}
	admitted := m.matching(s.stock, demand{needs: known(s, m.typeRequirements(s, s.needs))})
	if len(admitted) == 0 {
		return false
	}
	listed := demand{needs: known(s, d.needs)}
	if shapes := m.matching(admitted, listed); len(shapes) > 0 {
		listed.requests = lo.PickByKeys(d.requests, []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory})
		return len(m.matching(shapes, listed)) == 0
	}
	// The pod's wishes contradict the pool's, unless it asks for something newer than the catalogue.
	return lo.EveryBy(listed.needs.Values(), func(r *scheduling.Requirement) bool {
		return len(m.matching(s.stock, demand{needs: scheduling.NewRequirements(r)})) > 0
	})
}

// lacking names the parts of a demand that no type meets.
func (m *Market) lacking(s *stall, d demand) string {
	types := slices.Concat(s.stock, s.types)
	var parts []string
	for _, r := range d.needs {
		if !m.satisfies(types, demand{needs: scheduling.NewRequirements(r)}) {
			parts = append(parts, r.String())
		}
	}
	for name, amount := range d.requests {
		if !m.satisfies(types, demand{requests: corev1.ResourceList{name: amount}}) {
			parts = append(parts, fmt.Sprintf("%s of %s", amount.String(), name))
		}
	}
	slices.Sort(parts)
	return cmp.Or(strings.Join(parts, " and "), "its requirements together")
}

// noteUnlisted names the types and families that a pool asks for, and the catalogue has not heard of.
func (m *Market) noteUnlisted(s *stall) {
	for _, key := range slices.Sorted(maps.Keys(s.needs)) {
		if r := s.needs[key]; r.Operator() == corev1.NodeSelectorOpIn && (traitOf(key) == name || traitOf(key) == family) {
			listed := lo.FlatMap(s.stock, func(t pricelist.Type, _ int) []string { return valuesOf(t, key) })
			if unlisted := lo.Without(r.Values(), listed...); len(unlisted) > 0 && len(listed) > 0 {
				slices.Sort(unlisted)
				m.notes.Ignored.Add("Not in the catalogue, though NodePool %s admits them: %s", s.Name, strings.Join(unlisted, ", "))
			}
		}
	}
}

// publish joins the versions of each pool, since a node must still find its type after an edit.
func (m *Market) publish() {
	m.Pools = map[string][]pricelist.Type{}
	for _, s := range m.stalls {
		m.Pools[s.Name] = merged(m.Pools[s.Name], s.types)
		for _, t := range s.types {
			m.Labels = lo.Union(m.Labels, lo.Keys(t.Labels))
		}
	}
	slices.Sort(m.Labels)
	if m.Approximate {
		m.notes.Substituted.Add("With generic instance types, node counts are approximate and no cost is shown")
	}
}

// merged adds types to others. Two of one name become one that can do what either could.
func merged(types, more []pricelist.Type) []pricelist.Type {
	places := lo.SliceToMap(lo.Range(len(types)), func(i int) (string, int) { return types[i].Name, i })
	for _, t := range more {
		i, taken := places[t.Name]
		if !taken {
			places[t.Name], types = len(types), append(types, t)
			continue
		}
		both := pricelist.Type{Name: t.Name, Labels: maps.Clone(types[i].Labels), Capacity: resources.MaxResources(types[i].Capacity, t.Capacity)}
		for key, values := range t.Labels {
			both.Labels[key] = lo.Union(both.Labels[key], values)
		}
		both.Offerings = lo.UniqBy(slices.Concat(types[i].Offerings, t.Offerings), func(o pricelist.Offering) string { return o.Zone + " " + o.CapacityType })
		types[i] = both
	}
	return types
}

// MayHave reports whether a type that a pool admits has a resource, or would have it in the real cloud.
func (m *Market) MayHave(pool string, resource corev1.ResourceName) bool {
	return lo.SomeBy(m.stalls, func(s *stall) bool {
		switch {
		case s.Name != pool:
			return false
		case s.catalogue != nil && s.catalogue.ofAWS && isAccelerator(resource):
			return s.meantForAccelerators() || lo.SomeBy(s.types, func(t pricelist.Type) bool { return hasAccelerators(t.Name) })
		case s.catalogue == nil || s.catalogue.ofAWS:
			return suppliable(resource)
		}
		return lo.SomeBy(s.types, func(t pricelist.Type) bool { return lo.HasKey(t.Capacity, resource) })
	})
}
