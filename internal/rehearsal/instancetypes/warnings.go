package instancetypes

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/ec2"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
)

// warnOfUnknowns names whatever the catalogue had to assume, where a wrong assumption could hide a failure.
func (c *Catalogue) warnOfUnknowns(f *fleet.Fleet) {
	if c.Approximate {
		c.notes.Warnings.Add("With generic instance types, node counts are approximate, a pod may fit that no real type would take, " +
			"and no cost is shown; --instance-types takes a list of real ones")
	}
	for _, p := range c.pools {
		if p.Class.Group != clouds.KWOKGroup {
			c.notes.Ignored.Add("Your cloud account: its quotas, permissions and free addresses are taken to suffice")
		}
		if p.needs.Get(karpv1.CapacityTypeLabelKey).Has(karpv1.CapacityTypeReserved) && lo.SomeBy(p.types, isReserved) {
			c.notes.Warnings.Add("The capacity reservations of NodePool %s never run out here, since no file tells their sizes", p.Name)
		}
		if p.cloud == clouds.Azure && p.class.MaxPods == nil && !c.Approximate {
			c.notes.Warnings.Add("NodePool %s takes up to 250 pods to a node, as with Azure's overlay network; with another, state maxPods in its NodeClass", p.Name)
		}
	}
	hasAgents := lo.SomeBy(f.Workloads, func(w *fleet.Workload) bool { return w.Kind == "DaemonSet" })
	for _, w := range f.Workloads {
		demands := lo.Filter(c.demandsOf(&w.Pod), func(d demand, _ int) bool { return c.satisfies(d.pool.types, d) })
		if w.Kind == "DaemonSet" || len(demands) == 0 {
			continue
		}
		if dependsOnZones(&w.Pod) || len(f.VolumeZones) > 0 {
			c.WarnOfAssumedZones()
		}
		if !hasAgents && lo.EveryBy(demands, c.leavesNoRoomForAgents) {
			c.notes.Warnings.Add("%s fits on a node only because the files have no DaemonSet; add yours, those of kube-system too", w.Name)
		}
		if lo.EveryBy(demands, c.isRarelyOffered) {
			c.notes.Warnings.Add("EC2 may not offer any type for %s in some of its zones, which the rehearsal ignores; "+
				"check with `aws ec2 describe-instance-type-offerings --location-type availability-zone`", w.Name)
		}
	}
}

func isReserved(t pricelist.Type) bool {
	return lo.SomeBy(t.Offerings, func(o pricelist.Offering) bool { return o.CapacityType == karpv1.CapacityTypeReserved })
}

// WarnOfAssumedZones names the pools whose zones no file states. It is for a rehearsal whose answer depends on them.
func (c *Catalogue) WarnOfAssumedZones() {
	for _, p := range c.pools {
		stated := len(p.class.Zones) > 0 || p.needs.Get(corev1.LabelTopologyZone).Operator() == corev1.NodeSelectorOpIn
		if !stated && p.Class.Group != clouds.KWOKGroup && (p.source == nil || !slices.Equal(p.source.zones, p.zones)) {
			c.notes.Warnings.Add("NodePool %s is taken to launch in %s, and the answer depends on that; "+
				"list its zones in its requirements, or give its NodeClass with the subnets in its status", p.Name, strings.Join(p.zones, ", "))
		}
	}
}

func dependsOnZones(pod *corev1.PodSpec) bool {
	isZonal := func(key string) bool { return fleet.IsZoneLabel(key) || key == pricelist.ZoneIDLabel }
	apart := lo.FromPtr(lo.FromPtr(pod.Affinity).PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	return lo.SomeBy(apart, func(term corev1.PodAffinityTerm) bool { return isZonal(term.TopologyKey) }) ||
		lo.SomeBy(slices.Concat(fleet.Terms(pod)...), func(r corev1.NodeSelectorRequirement) bool { return isZonal(r.Key) }) ||
		lo.SomeBy(pod.TopologySpreadConstraints, func(spread corev1.TopologySpreadConstraint) bool {
			return isZonal(spread.TopologyKey) && spread.WhenUnsatisfiable == corev1.DoNotSchedule
		})
}

// leavesNoRoomForAgents reports whether a pod would stop fitting beside the few small pods that every real node runs.
func (c *Catalogue) leavesNoRoomForAgents(d demand) bool {
	d.requests = resources.Merge(d.requests, corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("200m"), corev1.ResourceMemory: resource.MustParse("200Mi"), corev1.ResourcePods: resource.MustParse("3"),
	})
	return d.pool.Class.Group != clouds.KWOKGroup && !c.satisfies(d.pool.types, d)
}

// isRarelyOffered reports whether, in the published data, some of a demand's zones offer no family that meets it.
// That data ages as EC2 adds families to zones, so it is good for a warning only.
func (c *Catalogue) isRarelyOffered(d demand) bool {
	zones := c.zonesFor(d)
	if d.pool.source == nil || !d.pool.source.ofEC2 || len(zones) == 0 {
		return false
	}
	region := ec2.FamiliesIn(regionOf(zones[0]))
	if len(region) == 0 {
		return false
	}
	offering := lo.PickBy(region, func(_ string, families []string) bool {
		return lo.SomeBy(d.pool.types, func(t pricelist.Type) bool { return slices.Contains(families, t.Family) && c.meets(t, d) })
	})
	// Each account gives the zones of a region other names, so a zone without its ID can only be counted.
	return len(offering) < min(len(zones), len(region)) || lo.SomeBy(zones, func(zone string) bool {
		return lo.HasKey(region, c.ZoneIDs[zone]) && !lo.HasKey(offering, c.ZoneIDs[zone])
	})
}

// noteUnlisted names the types and families that a pool asks for and its source lacks.
func (c *Catalogue) noteUnlisted(p *pool) {
	for _, key := range slices.Sorted(maps.Keys(p.needs)) {
		r := p.needs[key]
		if r.Operator() != corev1.NodeSelectorOpIn || traitOf(key) != name && traitOf(key) != family {
			continue
		}
		listed := lo.FlatMap(p.all, func(t pricelist.Type, _ int) []string { return valuesOf(t, key) })
		if unlisted := lo.Without(sorted(r.Values()), listed...); len(unlisted) > 0 && len(listed) > 0 {
			c.notes.Ignored.Add("Not among the instance types, though NodePool %s admits them: %s", p.Name, strings.Join(unlisted, ", "))
		}
	}
}
