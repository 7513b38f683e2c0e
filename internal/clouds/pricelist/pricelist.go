// Package pricelist is how a rehearsal tells the fake cloud's provider what to sell in place of its own catalogue,
// and which real provider to behave like.
package pricelist

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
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
	// InterruptionQueue is set if AWS's provider has one, without which it hears no spot notice.
	InterruptionQueue bool `json:"interruptionQueue,omitempty"`
	// Pools are by the name of the NodePool.
	Pools map[string]Pool `json:"pools"`
}

// Pool is what one NodePool is offered.
type Pool struct {
	// Cloud decides how launches, shortages and interruptions go.
	Cloud clouds.Cloud `json:"cloud"`
	// Types has a list for each version of the pool's NodeClass, which has a say in their sizes and zones.
	// The key is the image by which the fake cloud tells those versions apart. The empty key serves any other.
	Types map[string][]Type `json:"types"`
}

// ZoneIDLabel names zones a second way.
const ZoneIDLabel = "topology.k8s.aws/zone-id"

// Type is an instance type.
type Type struct {
	Name string `json:"name"`
	// Family is shared by the types that differ only in size.
	Family string `json:"family,omitempty"`
	// Labels may have several values, of which a launch takes one that was asked for.
	Labels map[string][]string `json:"labels"`
	clouds.Node
	Offerings []Offering `json:"offerings"`
}

// Offering is a place and a manner in which a type is sold.
type Offering struct {
	Zone         string `json:"zone"`
	CapacityType string `json:"capacityType"`
	// Price is for an hour.
	Price float64 `json:"price"`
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

// InstanceTypes returns types of the list as Karpenter takes them.
func (l List) InstanceTypes(types []Type) []*cloudprovider.InstanceType {
	// Thousands of types have few different requirements between them.
	shared := map[string]*scheduling.Requirement{}
	in := func(key string, values ...string) *scheduling.Requirement {
		id := key + " " + strings.Join(values, " ")
		if shared[id] == nil {
			shared[id] = scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...) // with no values, it does not exist
		}
		return shared[id]
	}
	return lo.Map(types, func(t Type, _ int) *cloudprovider.InstanceType { return l.instanceType(t, in) })
}

func (l List) instanceType(t Type, in func(string, ...string) *scheduling.Requirement) *cloudprovider.InstanceType {
	made := &cloudprovider.InstanceType{
		Name: t.Name, Capacity: t.Capacity, Overhead: &cloudprovider.InstanceTypeOverhead{KubeReserved: t.Reserved},
		Requirements: scheduling.NewRequirements(in(corev1.LabelInstanceTypeStable, t.Name)),
	}
	for _, key := range lo.Union(l.Labels, lo.Keys(t.Labels)) {
		made.Requirements.Add(in(key, t.Labels[key]...))
	}
	offered := map[string][]string{}
	for _, o := range t.Offerings {
		offering := &cloudprovider.Offering{Price: o.Price, Available: true, Requirements: scheduling.NewRequirements()}
		for _, key := range OfferingLabels {
			if value := l.Label(o, key); value != "" {
				offering.Requirements.Add(in(key, value))
				offered[key] = append(offered[key], value)
			}
		}
		made.Offerings = append(made.Offerings, offering)
	}
	for key, values := range offered {
		made.Requirements.Add(in(key, lo.Uniq(values)...))
	}
	return made
}

// OfferingLabels are those that depend on where and how a type is bought.
var OfferingLabels = []string{corev1.LabelTopologyZone, karpv1.CapacityTypeLabelKey, ZoneIDLabel}

// Label returns an offering's value for one of OfferingLabels.
func (l List) Label(o Offering, key string) string {
	switch key {
	case corev1.LabelTopologyZone:
		return o.Zone
	case ZoneIDLabel:
		return l.ZoneIDs[o.Zone]
	default:
		return o.CapacityType
	}
}
