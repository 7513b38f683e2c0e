package instancetypes

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-sawhorse/sawhorse/internal/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
)

// demand is what a pool, or a pod on that pool, asks of an instance type.
type demand struct {
	needs    scheduling.Requirements
	requests corev1.ResourceList
}

// require adds a requirement. It passes over one that Karpenter would panic on, which the cluster will refuse.
func require(all scheduling.Requirements, r corev1.NodeSelectorRequirement, minValues *int) {
	bounds := []corev1.NodeSelectorOperator{corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, karpv1.NodeSelectorOpGte, karpv1.NodeSelectorOpLte}
	if len(r.Values) > 0 || !slices.Contains(bounds, r.Operator) {
		key := lo.Ternary(fleet.IsZoneLabel(r.Key), corev1.LabelTopologyZone, r.Key)
		all.Add(scheduling.NewRequirementWithFlexibility(key, r.Operator, minValues, r.Values...))
	}
}

func poolRequirements(pool *fleet.Pool) scheduling.Requirements {
	all := scheduling.NewLabelRequirements(lo.Assign(pool.Spec.Template.Labels, map[string]string{
		karpv1.NodePoolLabelKey: pool.Name, karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true",
	}))
	for _, r := range pool.Spec.Template.Spec.Requirements {
		require(all, corev1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values}, r.MinValues)
	}
	return all
}

// demandsOf has one for each way in which a pool's own taints and labels would let a pod on its nodes.
func (m *Market) demandsOf(pod *corev1.PodSpec, s *stall) (demands []demand) {
	hard := lo.Reject(s.Spec.Template.Spec.Taints, func(t corev1.Taint, _ int) bool { return t.Effect == corev1.TaintEffectPreferNoSchedule })
	if scheduling.Taints(hard).Tolerates(pod.Tolerations) != nil {
		return nil
	}
	for _, term := range fleet.Terms(pod) {
		wanted := scheduling.NewRequirements()
		for _, r := range term {
			require(wanted, r, nil)
		}
		for _, spread := range pod.TopologySpreadConstraints {
			if spread.WhenUnsatisfiable == corev1.DoNotSchedule && m.decidedByType(s, spread.TopologyKey) {
				require(wanted, corev1.NodeSelectorRequirement{Key: spread.TopologyKey, Operator: corev1.NodeSelectorOpExists}, nil)
			}
		}
		undefined := func(o *scheduling.CompatibilityOptions) {
			o.AllowUndefined = sets.KeySet(m.typeRequirements(s, wanted)).Insert(corev1.LabelHostname)
		}
		if s.needs.IsCompatible(wanted, undefined) {
			wanted.Add(s.needs.Values()...)
			demands = append(demands, demand{m.typeRequirements(s, wanted), requestsOf(pod)})
		}
	}
	return demands
}

// requestsOf takes a limit for a request that is missing, as the API server does.
func requestsOf(pod *corev1.PodSpec) corev1.ResourceList {
	pod = pod.DeepCopy()
	for _, container := range slices.Concat(lo.ToSlicePtr(pod.Containers), lo.ToSlicePtr(pod.InitContainers)) {
		container.Resources.Requests = lo.Assign(container.Resources.Limits, container.Resources.Requests)
	}
	requests := resources.RequestsForSpec(pod)
	for name, amount := range requests {
		if amount.Sign() <= 0 {
			delete(requests, name)
		}
	}
	return requests
}

// typeRequirements leaves out the labels that are the user's own, which Karpenter sets whatever the type.
func (m *Market) typeRequirements(s *stall, all scheduling.Requirements) scheduling.Requirements {
	return lo.PickBy(all, func(key string, _ *scheduling.Requirement) bool { return m.decidedByType(s, key) })
}

// known keeps the requirements on which a pool's catalogue has something to say.
func known(s *stall, all scheduling.Requirements) scheduling.Requirements {
	return lo.PickBy(all, func(key string, _ *scheduling.Requirement) bool {
		return key == corev1.LabelTopologyZone || lo.SomeBy(s.stock, func(t pricelist.Type) bool { return len(valuesOf(t, key)) > 0 })
	})
}

// needsValue reports whether a node without the label fails a requirement. A bound is what refuses a word.
func needsValue(r *scheduling.Requirement) bool {
	return r.Operator() != corev1.NodeSelectorOpDoesNotExist && (r.Operator() != corev1.NodeSelectorOpNotIn || !r.Has("any word"))
}

func valuesOf(t pricelist.Type, key string) []string {
	if key == corev1.LabelInstanceTypeStable {
		return []string{t.Name}
	}
	return t.Labels[key]
}

// ofOffering are the labels that depend on where and how a type is bought.
var ofOffering = []string{corev1.LabelTopologyZone, karpv1.CapacityTypeLabelKey, pricelist.ZoneIDLabel}

func (m *Market) matching(types []pricelist.Type, d demand) []pricelist.Type {
	reserved := pricelist.Reserved()
	return lo.Filter(types, func(t pricelist.Type, _ int) bool {
		for key, r := range d.needs {
			values := valuesOf(t, key)
			if !slices.Contains(ofOffering, key) && !lo.SomeBy(values, r.Has) && (len(values) > 0 || needsValue(r)) {
				return false
			}
		}
		return resources.Fits(resources.Merge(d.requests, reserved), t.Capacity) && lo.SomeBy(t.Offerings, func(o pricelist.Offering) bool {
			labels := m.OfferingLabels(o)
			return lo.EveryBy(ofOffering, func(key string) bool { return !d.needs.Has(key) || d.needs[key].Has(labels[key]) })
		})
	})
}

// satisfies also goes by minValues.
func (m *Market) satisfies(types []pricelist.Type, d demand) bool {
	types = m.matching(types, d)
	return len(types) > 0 && lo.EveryBy(d.needs.Values(), func(r *scheduling.Requirement) bool {
		if r.MinValues() == nil || slices.Contains(ofOffering, r.Key) {
			return true
		}
		values := lo.FlatMap(types, func(t pricelist.Type, _ int) []string { return valuesOf(t, r.Key) })
		return lo.CountBy(lo.Uniq(values), r.Has) >= *r.MinValues()
	})
}

func isAccelerator(name corev1.ResourceName) bool {
	domain, rest, _ := strings.Cut(string(name), "/")
	return domain == "nvidia.com" && (strings.HasPrefix(rest, "mig-") || rest == "gpu" || strings.HasPrefix(rest, "gpu.")) || slices.Contains([]corev1.ResourceName{
		"amd.com/gpu", "gpu.intel.com/i915", "habana.ai/gaudi", "google.com/tpu", "sawhorse.test/gpu",
		"aws.amazon.com/neuron", "aws.amazon.com/neuroncore", "aws.amazon.com/neurondevice",
	}, name)
}

func accelerators(requests corev1.ResourceList) []corev1.ResourceName {
	names := lo.Filter(lo.Keys(requests), func(name corev1.ResourceName, _ int) bool { return isAccelerator(name) })
	slices.Sort(names)
	return names
}

// suppliable reports whether real instance types have a resource. A pod that asks for any other gets no node.
func suppliable(name corev1.ResourceName) bool {
	return karpv1.WellKnownResources.Has(name) || isAccelerator(name) ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) || strings.HasPrefix(string(name), "vpc.amazonaws.com/")
}

// meantForAccelerators goes by the words in a pool's name, labels and taints.
func (s *stall) meantForAccelerators() bool {
	words := s.Name
	for _, r := range s.needs {
		if needsValue(r) {
			words += " " + r.String()
		}
	}
	for _, taint := range s.Spec.Template.Spec.Taints {
		words += " " + taint.ToString()
	}
	return lo.SomeBy([]string{"gpu", "accelerator", "neuron", "nvidia", "sku-family in [n", "standard_n"}, func(word string) bool {
		return strings.Contains(strings.ToLower(words), word)
	}) || len(s.types) > 0 && lo.EveryBy(s.types, func(t pricelist.Type) bool { return hasAccelerators(t.Name) })
}
