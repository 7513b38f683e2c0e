package instancetypes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	kwokprovider "sigs.k8s.io/karpenter/kwok/cloudprovider"
	kwokoptions "sigs.k8s.io/karpenter/kwok/options"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-sawhorse/sawhorse/internal/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
)

// catalogue is a list of real instance types.
type catalogue struct {
	// name completes "prices from".
	name string
	// own is set for the user's, and ofAWS for Karpenter's, which leaves out all extended resources.
	own, ofAWS bool
	types      []pricelist.Type
	zones      []string
}

// catalogueFor reads each catalogue once. It returns nil for a cloud that has none.
func catalogueFor(group string, files Files, read map[string]*catalogue) (_ *catalogue, err error) {
	c := &catalogue{name: files.Own, own: true}
	load := func() ([]pricelist.Type, error) { return readTypes(files.Own) }
	switch {
	case files.Own != "":
	case group == fleet.AWS || group == fleet.EKSAutoMode:
		c = &catalogue{name: "Karpenter's list of AWS types", ofAWS: true}
		load = func() ([]pricelist.Type, error) { return readTypes(files.AWS) }
	case group == fleet.KWOK:
		c, load = &catalogue{name: "KWOK's imaginary types"}, kwokTypes
	default:
		return nil, nil
	}
	if read[c.name] == nil {
		if c.types, err = load(); err != nil {
			return nil, err
		}
		for _, t := range c.types {
			c.zones = lo.Union(c.zones, lo.Map(t.Offerings, func(o pricelist.Offering, _ int) string { return o.Zone }))
		}
		c.zones, read[c.name] = sorted(lo.Compact(c.zones)), c
	}
	return read[c.name], nil
}

func kwokTypes() ([]pricelist.Type, error) {
	types, err := kwokprovider.ConstructInstanceTypes(kwokoptions.ToContext(context.Background(), &kwokoptions.Options{}))
	return lo.Map(types, func(t *cloudprovider.InstanceType, _ int) pricelist.Type {
		made := pricelist.Type{Name: t.Name, Capacity: t.Capacity, Labels: map[string][]string{}}
		for key, r := range lo.OmitByKeys(t.Requirements, append([]string{corev1.LabelInstanceTypeStable}, ofOffering...)) {
			made.Labels[key] = r.Values()
		}
		for _, o := range t.Offerings {
			made.Offerings = append(made.Offerings, pricelist.Offering{Zone: o.Zone(), CapacityType: o.CapacityType(), Price: o.Price})
		}
		return made
	}), err
}

// entry is an instance type in the format of Karpenter's KWOK provider.
type entry struct {
	Name             string
	Architecture     string
	OperatingSystems []string
	Resources        corev1.ResourceList
	Offerings        []struct {
		// Karpenter's own examples give the zone and the capacity type in either way.
		pricelist.Offering
		Requirements []corev1.NodeSelectorRequirement
	}
}

func readTypes(path string) ([]pricelist.Type, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the instance types: %w", err)
	}
	var entries []entry
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err == nil {
		err = json.Unmarshal(text, &entries)
	}
	if err == nil && len(entries) == 0 {
		err = errors.New("it is empty")
	}
	types := make([]pricelist.Type, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		if types[i], err = entries[i].read(); err != nil {
			err = fmt.Errorf("type %d (%q) %w", i+1, entries[i].Name, err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a JSON list of instance types like Karpenter's kwok/examples/aws_instance_types.json: %w", path, err)
	}
	return merged(nil, types), nil // a type is listed once for each operating system
}

func (e entry) read() (pricelist.Type, error) {
	architecture := cmp.Or(map[string]string{"": "amd64", "x86_64": "amd64", "i386": "amd64", "aarch64": "arm64"}[e.Architecture], e.Architecture)
	t := pricelist.Type{
		Name: e.Name, Capacity: lo.Assign(corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}, e.Resources),
		Labels: map[string][]string{
			corev1.LabelArchStable: {architecture}, corev1.LabelOSStable: lo.CoalesceSliceOrEmpty(e.OperatingSystems, []string{string(corev1.Linux)}),
		},
	}
	for _, o := range e.Offerings {
		zones, capacityTypes := []string{o.Zone}, []string{cmp.Or(o.CapacityType, karpv1.CapacityTypeOnDemand)}
		for _, r := range o.Requirements {
			switch {
			case r.Key == corev1.LabelTopologyZone:
				zones = r.Values
			case r.Key == karpv1.CapacityTypeLabelKey:
				capacityTypes = r.Values
			case !slices.Contains(builtIn, r.Key): // the format has no other place for a type's labels
				t.Labels[r.Key] = lo.Union(t.Labels[r.Key], r.Values)
			}
		}
		t.Offerings = append(t.Offerings, lo.CrossJoinBy2(zones, capacityTypes, func(zone, capacityType string) pricelist.Offering {
			return pricelist.Offering{Zone: zone, CapacityType: capacityType, Price: o.Price}
		})...)
	}
	switch {
	case e.Name == "" || len(validation.IsValidLabelValue(e.Name)) > 0:
		return t, errors.New("needs a name that is a valid label value")
	case e.Resources.Cpu().Sign() <= 0 || !lo.HasKey(e.Resources, corev1.ResourceMemory): // which Karpenter rounds down to 0Gi for some
		return t, errors.New("needs resources with cpu and memory")
	case len(t.Offerings) == 0 || lo.SomeBy(t.Offerings, func(o pricelist.Offering) bool { return o.Price < 0 }):
		return t, errors.New("needs offerings, with prices of 0 or more")
	}
	return t, nil
}

// typesFor returns the types as one pool's nodes would have them.
func (c *catalogue) typesFor(s *stall, zones, labels []string) []pricelist.Type {
	allowed := s.systems()
	return lo.FilterMap(c.types, func(t pricelist.Type, _ int) (pricelist.Type, bool) {
		systems := lo.Intersect(t.Labels[corev1.LabelOSStable], allowed)
		t.Capacity, t.Offerings = s.configured(t.Capacity), c.offeringsIn(zones, t)
		t.Labels = lo.Assign(t.Labels, s.fixed, map[string][]string{corev1.LabelOSStable: systems})
		for _, key := range labels {
			if s.isProviders(key) && t.Labels[key] == nil {
				if value := labelOf(t, key); value != "" {
					t.Labels[key] = []string{value}
				}
			}
		}
		return t, len(systems) > 0
	})
}

// configured is a capacity with the settings of the pool's NodeClass.
func (s *stall) configured(capacity corev1.ResourceList) corev1.ResourceList {
	capacity = maps.Clone(capacity)
	if !s.Class.Disk.IsZero() {
		capacity[corev1.ResourceEphemeralStorage] = s.Class.Disk
	}
	if s.Class.MaxPods > 0 {
		capacity[corev1.ResourcePods] = *resource.NewQuantity(s.Class.MaxPods, resource.DecimalSI)
	}
	return capacity
}

// offeringsIn takes a type to be sold in the zones that the catalogue has not heard of, at its first price.
func (c *catalogue) offeringsIn(zones []string, t pricelist.Type) (offerings []pricelist.Offering) {
	anywhere := lo.UniqBy(t.Offerings, func(o pricelist.Offering) string { return o.CapacityType })
	for _, zone := range zones {
		listed := slices.Contains(c.zones, zone)
		for _, o := range lo.Ternary(listed, t.Offerings, anywhere) {
			if !listed || o.Zone == zone {
				offerings = append(offerings, pricelist.Offering{Zone: zone, CapacityType: o.CapacityType, Price: o.Price})
			}
		}
	}
	return offerings
}
