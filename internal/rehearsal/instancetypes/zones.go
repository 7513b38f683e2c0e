package instancetypes

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
)

const defaultZones = 3

// chooseZones gives each pool the zones of its NodeClass's subnets, or else those that the files suggest.
func (c *Catalogue) chooseZones(f *fleet.Fleet) {
	named, shunned, ids := slices.Clone(f.VolumeZones), []string{}, []string{}
	for _, r := range mentions(f) {
		switch in := r.Operator == corev1.NodeSelectorOpIn; {
		case fleet.IsZoneLabel(r.Key) && in:
			named = append(named, r.Values...)
		case fleet.IsZoneLabel(r.Key):
			shunned = append(shunned, r.Values...)
		case r.Key == pricelist.ZoneIDLabel && in:
			ids = append(ids, r.Values...)
		}
	}
	c.ZoneIDs = map[string]string{}
	for _, p := range c.pools {
		named = append(named, lo.Keys(p.class.Zones)...)
		maps.Copy(c.ZoneIDs, lo.OmitByValues(p.class.Zones, []string{""}))
	}
	ids = lo.Without(sorted(ids), lo.Values(c.ZoneIDs)...)
	assumed := c.assumeZones(sorted(lo.Compact(named)), shunned, len(c.ZoneIDs)+len(ids))
	for _, p := range c.pools {
		switch admitted := p.needs.Get(corev1.LabelTopologyZone); {
		case len(p.class.Zones) > 0:
			p.zones = sorted(lo.Keys(p.class.Zones))
		case p.class.Subnets > 0: // A subnet is in one zone.
			likely, others := lo.FilterReject(assumed, func(zone string, _ int) bool { return admitted.Has(zone) })
			p.zones = sorted(lo.Slice(slices.Concat(likely, others), 0, p.class.Subnets))
		default:
			p.zones = sorted(assumed)
		}
		c.Zones = sorted(append(c.Zones, p.zones...))
	}
	for i, zone := range lo.Without(c.Zones, lo.Keys(c.ZoneIDs)...) {
		c.ZoneIDs[zone] = lo.NthOr(ids, i, "id-"+zone)
	}
}

// assumeZones returns the zones that the files name, and then their neighbours until there are enough.
func (c *Catalogue) assumeZones(named, shunned []string, atLeast int) []string {
	enough, example := max(defaultZones, atLeast), "test-zone-a"
	switch cloud := clouds.Of(c.pools[0].Class.GroupKind()); {
	case cloud.IsEC2():
		example = "us-west-2a"
	case cloud == clouds.Azure:
		example = "westus2-1"
	}
	for _, p := range c.pools {
		enough = max(enough, min(lo.FromPtr(p.needs.Get(corev1.LabelTopologyZone).MinValues()), 26))
		if s := p.source; s != nil && s.usersOwn && len(s.zones) > 0 && lo.Every(s.zones, named) {
			return s.zones
		}
	}
	for _, neighbour := range neighbours(lo.FirstOr(slices.Concat(named, lo.Compact(shunned)), example)) {
		if len(named) < enough && !slices.Contains(named, neighbour) && !slices.Contains(shunned, neighbour) {
			named = append(named, neighbour)
		}
	}
	return lo.CoalesceSliceOrEmpty(named, []string{example})
}

func sorted(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// neighbours are names that differ from a zone's in its last letter or digit.
func neighbours(zone string) []string {
	stem, last, ends := zone[:len(zone)-1], zone[len(zone)-1], "abcdefghijklmnopqrstuvwxyz"
	if last >= '0' && last <= '9' {
		ends = "123456789" + ends
	}
	return lo.Map([]rune(ends), func(end rune, _ int) string { return stem + string(end) })
}

var zoneSuffix = regexp.MustCompile(`(-\d|-?[a-z])$`)

func regionOf(zone string) string { return cmp.Or(zoneSuffix.ReplaceAllString(zone, ""), "region") }

// zonesFor are those of a pool's zones that a demand admits.
func (c *Catalogue) zonesFor(d demand) []string {
	return lo.Filter(d.pool.zones, func(zone string, _ int) bool {
		return d.needs.Get(corev1.LabelTopologyZone).Has(zone) && d.needs.Get(pricelist.ZoneIDLabel).Has(c.ZoneIDs[zone])
	})
}
