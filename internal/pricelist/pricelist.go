// Package pricelist is how a rehearsal tells the fake cloud's provider what to sell, in place of its own catalogue.
package pricelist

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// Variable is the controller's environment variable that names the file of a List.
const Variable = "SAWHORSE_PRICE_LIST"

// List is all that a cloud sells.
type List struct {
	// Labels are the provider's own. A type that has no value for one is known to lack it.
	Labels []string `json:"labels"`
	// ZoneLabels are other keys for the name of a zone, such as a storage driver's.
	ZoneLabels []string `json:"zoneLabels"`
	// ZoneIDs give each zone its value of ZoneIDLabel.
	ZoneIDs map[string]string `json:"zoneIDs"`
	// Pools has the types of each NodePool, since a NodeClass has a say in their disks and labels.
	Pools map[string][]Type `json:"pools"`
}

// ZoneIDLabel names zones a second way.
const ZoneIDLabel = "topology.k8s.aws/zone-id"

// Type is an instance type.
type Type struct {
	Name string `json:"name"`
	// Labels may have several values, of which a launch takes one that was asked for.
	Labels    map[string][]string `json:"labels"`
	Capacity  corev1.ResourceList `json:"capacity"`
	Offerings []Offering          `json:"offerings"`
}

// Offering is a place and a manner in which a type is sold.
type Offering struct {
	Zone         string `json:"zone"`
	CapacityType string `json:"capacityType"`
	// Price is for an hour.
	Price float64 `json:"price"`
}

// Reserved is what the kubelet keeps from pods, as in Karpenter's KWOK provider.
func Reserved() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("10Mi")}
}

// Read loads a List from its JSON.
func Read(path string) (list List, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &list)
	}
	if err != nil {
		return List{}, fmt.Errorf("reading the price list: %w", err)
	}
	return list, nil
}

// Register tells Karpenter of the provider's labels. It would otherwise invent a value for each that a pool mentions.
func (l List) Register() {
	karpv1.WellKnownLabels.Insert(ZoneIDLabel).Insert(l.Labels...)
	for _, key := range l.ZoneLabels {
		karpv1.NormalizedLabels[key] = corev1.LabelTopologyZone
	}
}

// InstanceTypes returns the types of each pool as Karpenter takes them.
func (l List) InstanceTypes() map[string][]*cloudprovider.InstanceType {
	// Thousands of types have few different requirements between them.
	shared := map[string]*scheduling.Requirement{}
	in := func(key string, values ...string) *scheduling.Requirement {
		id := key + " " + strings.Join(values, " ")
		if shared[id] == nil {
			shared[id] = scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...) // with no values, it does not exist
		}
		return shared[id]
	}
	return lo.MapValues(l.Pools, func(types []Type, _ string) []*cloudprovider.InstanceType {
		return lo.Map(types, func(t Type, _ int) *cloudprovider.InstanceType { return l.instanceType(t, in) })
	})
}

func (l List) instanceType(t Type, in func(string, ...string) *scheduling.Requirement) *cloudprovider.InstanceType {
	made := &cloudprovider.InstanceType{
		Name: t.Name, Capacity: t.Capacity, Overhead: &cloudprovider.InstanceTypeOverhead{KubeReserved: Reserved()},
		Requirements: scheduling.NewRequirements(in(corev1.LabelInstanceTypeStable, t.Name)),
	}
	for _, key := range lo.Union(l.Labels, lo.Keys(t.Labels)) {
		made.Requirements.Add(in(key, t.Labels[key]...))
	}
	offered := map[string][]string{}
	for _, o := range t.Offerings {
		offering := &cloudprovider.Offering{Price: o.Price, Available: true, Requirements: scheduling.NewRequirements()}
		for key, value := range l.OfferingLabels(o) {
			offering.Requirements.Add(in(key, value))
			offered[key] = append(offered[key], value)
		}
		made.Offerings = append(made.Offerings, offering)
	}
	for key, values := range offered {
		made.Requirements.Add(in(key, lo.Uniq(values)...))
	}
	return made
}

// OfferingLabels are those that a node owes to its offering.
func (l List) OfferingLabels(o Offering) map[string]string {
	labels := map[string]string{corev1.LabelTopologyZone: o.Zone, karpv1.CapacityTypeLabelKey: o.CapacityType}
	if id, known := l.ZoneIDs[o.Zone]; known {
		labels[ZoneIDLabel] = id
	}
	return labels
}
