package instancetypes

import (
	"maps"
	"regexp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
)

const defaultZones = 3

// chooseZones takes the zones that the files name, and adds their neighbours until there are enough.
func (m *Market) chooseZones(f *fleet.Fleet) {
	zones, shunned := slices.Clone(f.VolumeZones), []string{}
	var ids []string
	for _, r := range mentions(f) {
		switch in := r.Operator == corev1.NodeSelectorOpIn; {
		case fleet.IsZoneLabel(r.Key) && in:
			zones = append(zones, r.Values...)
		case fleet.IsZoneLabel(r.Key):
			shunned = append(shunned, r.Values...)
		case r.Key == pricelist.ZoneIDLabel && in:
			ids = append(ids, r.Values...)
		}
	}
	zones, ids = sorted(lo.Compact(zones)), sorted(ids)
	enough, like := max(defaultZones, len(ids)), lo.Ternary(m.stalls[0].Class.Group == fleet.Azure, "westus2-1", "test-zone-a")
	for _, s := range m.stalls {
		enough = max(enough, min(lo.FromPtr(s.needs.Get(corev1.LabelTopologyZone).MinValues()), 26))
		if c := s.catalogue; c != nil && len(c.zones) > 0 {
			like = c.zones[0]
			if c.own && lo.Every(c.zones, zones) {
				zones, enough = c.zones, 0
				break
			}
		}
	}
	for _, neighbour := range neighbours(lo.FirstOr(slices.Concat(zones, shunned), like)) {
		if len(zones) < enough && !slices.Contains(zones, neighbour) && !slices.Contains(shunned, neighbour) {
			zones = append(zones, neighbour)
		}
	}
	m.Zones, m.ZoneIDs = sorted(zones), map[string]string{}
	for i, zone := range m.Zones {
		m.ZoneIDs[zone] = lo.NthOr(ids, i, "id-"+zone)
	}
}

func sorted(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// neighbours are names that differ from a zone's in its last letter or digit.
func neighbours(zone string) []string {
	stem, last := zone[:len(zone)-1], zone[len(zone)-1]
	return lo.Map([]rune(lo.Ternary(last >= '0' && last <= '9', "123456789", "")+"abcdefghijklmnopqrstuvwxyz"), func(end rune, _ int) string {
		return stem + string(end)
	})
}

var zoneSuffix = regexp.MustCompile(`(-\d|-?[a-z])$`)

func regionOf(zone string) string {
	return lo.CoalesceOrEmpty(zoneSuffix.ReplaceAllString(zone, ""), "region")
}

// mainZone depends on the files alone, so that the same command always fails the same zone.
func (m *Market) mainZone(f *fleet.Fleet) string {
	pods := map[string]int{m.Zones[0]: 0}
	for _, w := range f.Workloads {
		demands := lo.FlatMap(m.stalls, func(s *stall, _ int) []demand { return m.demandsOf(&w.Pod, s) })
		if zone, found := lo.Find(m.Zones, func(zone string) bool {
			return lo.SomeBy(demands, func(d demand) bool {
				return d.needs.Get(corev1.LabelTopologyZone).Has(zone) && d.needs.Get(pricelist.ZoneIDLabel).Has(m.ZoneIDs[zone])
			})
		}); found {
			pods[zone] += w.Replicas
		}
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(pods)), func(a, b string) int { return pods[a] - pods[b] })
}
