// Package instancetypes decides what the fake cloud sells in a rehearsal: its zones, and the instance types of each pool.
//
// A pool gets the real types that it admits, sized as its provider would size them under its NodeClass. Generic types
// are made only for what no list of real types can answer.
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

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// Catalogue is what the cloud sells.
type Catalogue struct {
	pricelist.List
	// Zones are those in which any pool can launch.
	Zones []string
	// Approximate is set if there are generic types.
	Approximate bool
	// Sources name the lists of types that were used.
	Sources []string

	notes *report.Notes
	pools []*pool
}

// Options are the user's settings that have a say in the catalogue.
type Options struct {
	// File, if set, lists the types for all pools, in the format of Karpenter's KWOK provider.
	File string
	// Cloud, if set, takes the place of the one that each NodeClass names.
	Cloud  clouds.Cloud
	Sizing clouds.Sizing
}

// For works out the catalogue for a fleet.
func For(f *fleet.Fleet, opts Options, notes *report.Notes) (*Catalogue, error) {
	c := &Catalogue{notes: notes}
	if err := c.readPools(f, opts); err != nil {
		return nil, err
	}
	c.chooseZones(f)
	for _, p := range c.pools {
		p.fixed = p.fixedLabels(regionOf(p.zones[0]))
	}
	c.registerLabels(f)
	for _, p := range c.pools {
		c.chooseTypes(p)
	}
	for _, w := range f.Workloads {
		if w.Kind != "DaemonSet" { // Karpenter launches no node for a DaemonSet's pod.
			c.provideFor(w)
		}
	}
	c.offerRunning(f)
	c.publish()
	c.warnOfUnknowns(f)
	return c, nil
}

// chooseTypes gives a pool the types that it admits.
func (c *Catalogue) chooseTypes(p *pool) {
	if p.source != nil {
		p.all = c.typesFrom(p)
	}
	own := demand{needs: c.typeRequirements(p, p.needs)}
	p.types = c.matching(p.all, own)
	if len(p.types) > 0 {
		c.Sources = lo.Union(c.Sources, []string{p.source.name})
	}
	c.noteUnlisted(p)
	if c.satisfies(p.types, own) {
		return
	}
	why := "there is no list of types for " + p.Class.Kind
	if p.source != nil {
		why = "no type in " + p.source.name + " meets " + c.lacking(p, own)
	}
	if unlisted, mayExist := p.beyondSource(own); mayExist && c.addGeneric(p, unlisted, 1) {
		c.notes.Substituted.Add("NodePool %s gets generic instance types, since %s", p.Name, why)
	} else if p.source != nil {
		c.notes.Warnings.Add("NodePool %s may launch nothing, since %s", p.Name, why)
	}
}

// provideFor adds generic types for a pod that no pool has a type for, if a real cloud might.
func (c *Catalogue) provideFor(w *fleet.Workload) {
	var wanting []demand
	for _, d := range c.demandsOf(&w.Pod) {
		if c.satisfies(d.pool.types, d) {
			return
		}
		if unlisted, mayExist := d.pool.beyondSource(d); mayExist && !c.ruledOut(d) {
			wanting = append(wanting, unlisted)
		}
	}
	likely := lo.Filter(wanting, func(d demand, _ int) bool { return d.pool.meantForAccelerators() })
	if len(likely) == 0 || len(accelerators(requestsOf(&w.Pod))) == 0 {
		likely = wanting
	}
	for _, d := range likely {
		lacking := c.lacking(d.pool, d)
		// They cost more, so that other pods keep to the types that they would have had.
		if !c.satisfies(d.pool.types, d) && c.addGeneric(d.pool, d, 2) {
			c.notes.Substituted.Add("NodePool %s gets generic instance types for %s, which asks for %s", d.pool.Name, w.Name, lacking)
		}
	}
}

// ruledOut reports whether even an incomplete list of types tells that none would do.
func (c *Catalogue) ruledOut(d demand) bool {
	p := d.pool
	if lo.SomeBy(lo.Keys(d.requests), func(name corev1.ResourceName) bool { return !suppliable(name) && !p.has(name) }) {
		return true
	}
	if p.source == nil || p.source.ofEC2 {
		return false
	}
	admitted := c.matching(p.all, demand{needs: p.listed(c.typeRequirements(p, p.needs))})
	if len(admitted) == 0 {
		return false
	}
	listed := demand{needs: p.listed(d.needs)}
	if shapes := c.matching(admitted, listed); len(shapes) > 0 {
		listed.requests = lo.PickByKeys(d.requests, []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory})
		return !c.satisfies(shapes, listed)
	}
	// The pod contradicts the pool, unless it asks for something that the list does not have at all.
	return lo.EveryBy(listed.needs.Values(), func(r *scheduling.Requirement) bool {
		return len(c.matching(p.all, demand{needs: scheduling.NewRequirements(r)})) > 0
	})
}

// lacking names the parts of a demand that no type meets.
func (c *Catalogue) lacking(p *pool, d demand) string {
	types := slices.Concat(p.all, p.types)
	var parts []string
	for _, r := range d.needs {
		if !c.satisfies(types, demand{needs: scheduling.NewRequirements(r)}) {
			parts = append(parts, r.String())
		}
	}
	for name, amount := range d.requests {
		if !c.satisfies(types, demand{requests: corev1.ResourceList{name: amount}}) {
			parts = append(parts, fmt.Sprintf("%s of %s", amount.String(), name))
		}
	}
	slices.Sort(parts)
	return cmp.Or(strings.Join(parts, " and "), "its requirements together")
}

// publish fills the price list. Each version of a pool also gets the types that only other versions admit, since a
// node must still find its type after an edit.
func (c *Catalogue) publish() {
	c.Pools = map[string]pricelist.Pool{}
	for name, versions := range lo.GroupBy(c.pools, func(p *pool) string { return p.Name }) {
		admitted := map[string]bool{}
		for _, p := range versions {
			for _, t := range p.types {
				admitted[t.Name] = true
			}
		}
		published := pricelist.Pool{Cloud: versions[0].cloud, Types: map[string][]pricelist.Type{}}
		for _, p := range versions {
			types := lo.Filter(p.all, func(t pricelist.Type, _ int) bool { return admitted[t.Name] })
			published.Types[p.image] = merged(published.Types[p.image], slices.Concat(types, p.generic))
		}
		c.Pools[name] = published
	}
	slices.Sort(c.Labels)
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
		both := types[i]
		both.Labels, both.Capacity = maps.Clone(both.Labels), resources.MaxResources(both.Capacity, t.Capacity)
		for key, values := range t.Labels {
			both.Labels[key] = lo.Union(both.Labels[key], values)
		}
		both.Offerings = lo.UniqBy(slices.Concat(both.Offerings, t.Offerings), func(o pricelist.Offering) string { return o.Zone + " " + o.CapacityType })
		types[i] = both
	}
	return types
}

// MayHave reports whether a type that a pool admits has a resource, or might have it in the real cloud.
func (c *Catalogue) MayHave(poolName string, resource corev1.ResourceName) bool {
	return lo.SomeBy(c.pools, func(p *pool) bool {
		return p.Name == poolName && (p.has(resource) || (p.source == nil || len(p.generic) > 0) && suppliable(resource))
	})
}
