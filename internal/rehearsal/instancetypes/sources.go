package instancetypes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	kwokprovider "sigs.k8s.io/karpenter/kwok/cloudprovider"
	kwokoptions "sigs.k8s.io/karpenter/kwok/options"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/ec2"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
)

// source is a list of instance types.
type source struct {
	// name completes "the prices of".
	name string
	// usersOwn is set for the user's file, and ofEC2 for the list of all AWS's types.
	usersOwn, ofEC2 bool
	machines        []machine
	// zones are those that its offerings name, and labels the keys of its machines' labels.
	zones, labels []string
}

// machine is an instance type before any NodeClass has had its say.
type machine struct {
	clouds.Machine
	labels    map[string][]string
	offerings []pricelist.Offering
}

// sourceFor returns nil for a cloud that has no list of types.
func sourceFor(class schema.GroupKind, file string) (s *source, err error) {
	switch cloud := clouds.Of(class); {
	case file != "":
		s = &source{name: file, usersOwn: true}
		s.machines, err = readMachines(file)
	case cloud.IsEC2():
		s = &source{name: "AWS's us-east-1", ofEC2: true, machines: ec2Machines(class.Group)}
	case cloud == clouds.KWOK:
		s = &source{name: "KWOK's imaginary types"}
		s.machines, err = kwokMachines()
	default:
		return nil, nil
	}
	for _, m := range s.machines {
		s.labels = append(s.labels, lo.Keys(m.labels)...)
		for _, o := range m.offerings {
			s.zones = append(s.zones, o.Zone)
		}
	}
	s.zones, s.labels = sorted(lo.Compact(s.zones)), sorted(s.labels)
	return s, err
}

// ec2Machines have their labels in the domain of the NodeClass.
func ec2Machines(domain string) []machine {
	return lo.Map(ec2.Types(), func(t ec2.Type, _ int) machine {
		m := machine{Machine: t.Machine, labels: map[string][]string{corev1.LabelArchStable: {t.Arch}, corev1.LabelOSStable: {string(corev1.Linux)}}}
		if t.Arch == karpv1.ArchitectureAmd64 {
			m.labels[corev1.LabelOSStable] = []string{string(corev1.Linux), string(corev1.Windows)}
		}
		for key, value := range t.Labels {
			m.labels[domain+"/"+key] = []string{value}
		}
		price := cmp.Or(t.Price, estimatedPrice(t.Machine))
		m.offerings = []pricelist.Offering{{CapacityType: karpv1.CapacityTypeOnDemand, Price: price}}
		if t.Spot {
			m.offerings = append(m.offerings, pricelist.Offering{CapacityType: karpv1.CapacityTypeSpot, Price: price * spotShare})
		}
		return m
	})
}

func kwokMachines() ([]machine, error) {
	types, err := kwokprovider.ConstructInstanceTypes(kwokoptions.ToContext(context.Background(), &kwokoptions.Options{}))
	return lo.Map(types, func(t *cloudprovider.InstanceType, _ int) machine {
		m := newMachine(t.Name, t.Capacity)
		for key, r := range lo.OmitByKeys(t.Requirements, append([]string{corev1.LabelInstanceTypeStable}, pricelist.OfferingLabels...)) {
			m.labels[key] = r.Values()
		}
		for _, o := range t.Offerings {
			m.offerings = append(m.offerings, pricelist.Offering{Zone: o.Zone(), CapacityType: o.CapacityType(), Price: o.Price})
		}
		return m
	}), err
}

func newMachine(name string, capacity corev1.ResourceList) machine {
	return machine{
		Machine: clouds.Machine{Name: name, CPUs: capacity.Cpu().Value(), MemoryMiB: capacity.Memory().Value() >> 20, Resources: capacity},
		labels:  map[string][]string{},
	}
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

func readMachines(path string) ([]machine, error) {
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
	machines := make([]machine, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		if machines[i], err = entries[i].read(); err != nil {
			err = fmt.Errorf("type %d (%q) %w", i+1, entries[i].Name, err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a JSON list of instance types like Karpenter's kwok/examples/aws_instance_types.json: %w", path, err)
	}
	return machines, nil
}

func (e entry) read() (machine, error) {
	m := newMachine(e.Name, e.Resources)
	m.Arch = cmp.Or(map[string]string{"": "amd64", "x86_64": "amd64", "i386": "amd64", "aarch64": "arm64"}[e.Architecture], e.Architecture)
	m.labels[corev1.LabelArchStable] = []string{m.Arch}
	m.labels[corev1.LabelOSStable] = lo.CoalesceSliceOrEmpty(e.OperatingSystems, []string{string(corev1.Linux)})
	for _, o := range e.Offerings {
		zones, capacityTypes := []string{o.Zone}, []string{cmp.Or(o.CapacityType, karpv1.CapacityTypeOnDemand)}
		for _, r := range o.Requirements {
			switch {
			case r.Key == corev1.LabelTopologyZone:
				zones = r.Values
			case r.Key == karpv1.CapacityTypeLabelKey:
				capacityTypes = r.Values
			case !slices.Contains(builtIn, r.Key): // The format has no other place for a type's labels.
				m.labels[r.Key] = lo.Union(m.labels[r.Key], r.Values)
			}
		}
		m.offerings = append(m.offerings, lo.CrossJoinBy2(zones, capacityTypes, func(zone, capacityType string) pricelist.Offering {
			return pricelist.Offering{Zone: zone, CapacityType: capacityType, Price: o.Price}
		})...)
	}
	switch {
	case e.Name == "" || len(validation.IsValidLabelValue(e.Name)) > 0:
		return m, errors.New("needs a name that is a valid label value")
	case e.Resources.Cpu().Sign() <= 0 || !lo.HasKey(e.Resources, corev1.ResourceMemory): // Karpenter's own file rounds some down to 0Gi.
		return m, errors.New("needs resources with cpu and memory")
	case len(m.offerings) == 0 || lo.SomeBy(m.offerings, func(o pricelist.Offering) bool { return o.Price < 0 }):
		return m, errors.New("needs offerings, with prices of 0 or more")
	}
	return m, nil
}
