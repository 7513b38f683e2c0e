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

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
)

// demand is what a pool, or a pod on that pool, asks of an instance type.
type demand struct {
	needs    scheduling.Requirements
	requests corev1.ResourceList
	// pool is set in a pod's demand.
	pool *pool
}

// require adds a requirement. It passes over one that Karpenter would panic on, which the cluster will refuse.
func require(all scheduling.Requirements, r corev1.NodeSelectorRequirement, minValues *int) {
	bounds := []corev1.NodeSelectorOperator{corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, karpv1.NodeSelectorOpGte, karpv1.NodeSelectorOpLte}
	if len(r.Values) > 0 || !slices.Contains(bounds, r.Operator) {
		if fleet.IsZoneLabel(r.Key) {
			r.Key = corev1.LabelTopologyZone
		}
		all.Add(scheduling.NewRequirementWithFlexibility(r.Key, r.Operator, minValues, r.Values...))
	}
}

func poolRequirements(given *fleet.Pool) scheduling.Requirements {
	all := scheduling.NewLabelRequirements(lo.Assign(given.Spec.Template.Labels, map[string]string{
		karpv1.NodePoolLabelKey: given.Name, karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true",
	}))
	for _, r := range given.Spec.Template.Spec.Requirements {
		require(all, corev1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values}, r.MinValues)
	}
	return all
}

// demandsOf has one for each way in which any pool's own taints and labels would let a pod on its nodes.
func (c *Catalogue) demandsOf(pod *corev1.PodSpec) []demand {
	return lo.FlatMap(c.pools, func(p *pool, _ int) []demand { return c.demandsOn(pod, p) })
}

func (c *Catalogue) demandsOn(pod *corev1.PodSpec, p *pool) (demands []demand) {
	hard := lo.Reject(p.Spec.Template.Spec.Taints, func(t corev1.Taint, _ int) bool { return t.Effect == corev1.TaintEffectPreferNoSchedule })
	if scheduling.Taints(hard).Tolerates(pod.Tolerations) != nil {
		return nil
	}
	for _, term := range fleet.Terms(pod) {
		wanted := scheduling.NewRequirements()
		for _, r := range term {
			require(wanted, r, nil)
		}
		for _, spread := range pod.TopologySpreadConstraints {
			if spread.WhenUnsatisfiable == corev1.DoNotSchedule && c.decidedByType(p, spread.TopologyKey) {
				require(wanted, corev1.NodeSelectorRequirement{Key: spread.TopologyKey, Operator: corev1.NodeSelectorOpExists}, nil)
			}
		}
		undefined := func(o *scheduling.CompatibilityOptions) {
			o.AllowUndefined = sets.KeySet(c.typeRequirements(p, wanted)).Insert(corev1.LabelHostname)
		}
		if p.needs.IsCompatible(wanted, undefined) {
			wanted.Add(p.needs.Values()...)
			demands = append(demands, demand{c.typeRequirements(p, wanted), requestsOf(pod), p})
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
func (c *Catalogue) typeRequirements(p *pool, all scheduling.Requirements) scheduling.Requirements {
	return lo.PickBy(all, func(key string, _ *scheduling.Requirement) bool { return c.decidedByType(p, key) })
}

// needsValue reports whether a node without the label fails a requirement.
func needsValue(r *scheduling.Requirement) bool {
	// Karpenter gives Gt and Lt together with NotIn the operator NotIn. Only such a bound refuses a value that is no number.
	bounded := !r.Has("not a number")
	return r.Operator() != corev1.NodeSelectorOpDoesNotExist && (r.Operator() != corev1.NodeSelectorOpNotIn || bounded)
}

func valuesOf(t pricelist.Type, key string) []string {
	if key == corev1.LabelInstanceTypeStable {
		return []string{t.Name}
	}
	return t.Labels[key]
}

// meets reports whether a type has the labels, the room and an offering that a demand asks for.
func (c *Catalogue) meets(t pricelist.Type, d demand) bool {
	for name, asked := range d.requests {
		needed := asked.DeepCopy()
		if needed.Add(t.Reserved[name]); needed.Cmp(t.Capacity[name]) > 0 {
			return false
		}
	}
	for key, r := range d.needs {
		values := valuesOf(t, key)
		if !slices.Contains(pricelist.OfferingLabels, key) && !lo.SomeBy(values, r.Has) && (len(values) > 0 || needsValue(r)) {
			return false
		}
	}
	return lo.SomeBy(t.Offerings, func(o pricelist.Offering) bool {
		return lo.EveryBy(pricelist.OfferingLabels, func(key string) bool { return !d.needs.Has(key) || d.needs[key].Has(c.Label(o, key)) })
	})
}

func (c *Catalogue) matching(types []pricelist.Type, d demand) []pricelist.Type {
	return lo.Filter(types, func(t pricelist.Type, _ int) bool { return c.meets(t, d) })
}

// satisfies reports whether any of the types meets a demand, and as many as its minValues ask for.
func (c *Catalogue) satisfies(types []pricelist.Type, d demand) bool {
	return lo.SomeBy(types, func(t pricelist.Type) bool { return c.meets(t, d) }) && lo.EveryBy(d.needs.Values(), func(r *scheduling.Requirement) bool {
		if r.MinValues() == nil || slices.Contains(pricelist.OfferingLabels, r.Key) {
			return true
		}
		values := lo.FlatMap(c.matching(types, d), func(t pricelist.Type, _ int) []string { return valuesOf(t, r.Key) })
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
func (p *pool) meantForAccelerators() bool {
	words := p.Name
	for _, r := range p.needs {
		if needsValue(r) {
			words += " " + r.String()
		}
	}
	for _, taint := range p.Spec.Template.Spec.Taints {
		words += " " + taint.ToString()
	}
	return lo.SomeBy([]string{"gpu", "accelerator", "neuron", "nvidia", "instance-family in [g", "instance-family in [p", "sku-family in [n", "standard_n"}, func(word string) bool {
		return strings.Contains(strings.ToLower(words), word)
	})
}
