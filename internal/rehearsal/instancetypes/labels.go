package instancetypes

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
)

// trait is what a provider's label says about an instance type.
type trait int

const (
	other trait = iota
	name
	family
	size
	cpus
	memory
	acceleratorCount
)

// traitOf goes by the part after the slash, on which providers nearly agree.
func traitOf(key string) trait {
	_, rest, _ := strings.Cut(key, "/")
	return map[string]trait{
		"instance-type": name, "name": name, "instance-family": family, "instance-size": size,
		"instance-cpu": cpus, "instance-cpu-count": cpus, "cpu": cpus, "instance-memory": memory, "memory": memory,
		"instance-gpu-count": acceleratorCount, "gpu-count": acceleratorCount, "instance-accelerator-count": acceleratorCount,
	}[strings.TrimPrefix(rest, "sku-")]
}

// builtIn are Kubernetes' and Karpenter's labels whose values come from the cloud.
var builtIn = append([]string{
	corev1.LabelInstanceTypeStable, corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelTopologyRegion, corev1.LabelWindowsBuild,
}, ofOffering...)

// isProviders reports whether a label is in a domain of a pool's provider.
func (s *stall) isProviders(key string) bool {
	domain := karpv1.GetLabelDomain(key)
	companion := map[string]string{fleet.Azure: "kubernetes.azure.com", fleet.GCP: "cloud.google.com"}[s.Class.Group]
	return domain != "" && (domain == s.Class.Group || domain == companion || isKarpenterProviders(domain) && s.needs.Has(key))
}

func isKarpenterProviders(domain string) bool {
	return strings.HasPrefix(domain, "karpenter.") && domain != "karpenter.sh"
}

// decidedByType reports whether a pool's nodes owe a label to their instance type or offering.
func (m *Market) decidedByType(s *stall, key string) bool {
	return slices.Contains(builtIn, key) || slices.Contains(m.Labels, key) && (s.isProviders(key) || s.needs.Has(key))
}

// registerLabels finds the providers' labels among those that pools and pods mention.
func (m *Market) registerLabels(f *fleet.Fleet) {
	mentioned := lo.Map(mentions(f), func(r corev1.NodeSelectorRequirement, _ int) string { return r.Key })
	m.Labels = []string{corev1.LabelWindowsBuild}
	for _, key := range lo.Uniq(mentioned) {
		// People put labels of the cloud's own domain on their templates, and expect them only there.
		usersOwn := !isKarpenterProviders(karpv1.GetLabelDomain(key)) &&
			lo.SomeBy(m.stalls, func(s *stall) bool { return lo.HasKey(s.Spec.Template.Labels, key) })
		if fleet.IsZoneLabel(key) && key != corev1.LabelTopologyZone {
			m.ZoneLabels = append(m.ZoneLabels, key)
		} else if !usersOwn && lo.SomeBy(m.stalls, func(s *stall) bool { return s.isProviders(key) }) {
			m.Labels = append(m.Labels, key)
		}
	}
	for _, s := range m.stalls {
		m.Labels = lo.Union(m.Labels, lo.Keys(s.fixed))
		if group := s.Class.Group; group == fleet.AWS || group == fleet.EKSAutoMode { // a Fault may select by these
			m.Labels = lo.Union(m.Labels, []string{group + "/instance-category", group + "/instance-family", group + "/instance-generation", group + "/instance-size"})
		}
	}
	// Every type must state a label that another has, and every pool that sets it must agree with its types.
	for _, s := range m.stalls {
		for key, value := range s.Spec.Template.Labels {
			if slices.Contains(m.Labels, key) && !isKarpenterProviders(karpv1.GetLabelDomain(key)) {
				s.fixed[key] = []string{value}
			}
		}
	}
}

// mentions returns all that pools and pods require or prefer of a node's labels.
func mentions(f *fleet.Fleet) (all []corev1.NodeSelectorRequirement) {
	for _, pool := range f.Pools {
		for _, r := range pool.Spec.Template.Spec.Requirements {
			all = append(all, corev1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values})
		}
		all = append(all, fleet.Terms(&corev1.PodSpec{NodeSelector: pool.Spec.Template.Labels})[0]...)
	}
	for _, w := range f.Workloads {
		all = append(all, slices.Concat(fleet.Terms(&w.Pod)...)...)
		for _, preferred := range lo.FromPtr(lo.FromPtr(w.Pod.Affinity).NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution {
			all = append(all, preferred.Preference.MatchExpressions...)
		}
		for _, spread := range w.Pod.TopologySpreadConstraints {
			all = append(all, corev1.NodeSelectorRequirement{Key: spread.TopologyKey, Operator: corev1.NodeSelectorOpExists})
		}
	}
	return all
}

// fixedLabels are those that a provider gives every node of a pool. Where the pool asks for a value, it has that.
func (m *Market) fixedLabels(s *stall) map[string][]string {
	fixed := map[string][]string{corev1.LabelTopologyRegion: {regionOf(m.Zones[0])}}
	switch s.Class.Group {
	case fleet.EKSAutoMode:
		fixed["eks.amazonaws.com/compute-type"] = []string{"auto"}
	case fleet.Azure:
		fixed["kubernetes.azure.com/mode"], fixed["kubernetes.azure.com/cluster"] = []string{"user"}, []string{"rehearsal"}
	}
	if s.Class.Group != fleet.KWOK && s.Class.Group != "" {
		fixed[karpv1.NodeClassLabelKey(s.Class.GroupKind())] = []string{s.Class.Name}
	}
	if slices.Equal(s.systems(), []string{string(corev1.Windows)}) {
		fixed[corev1.LabelWindowsBuild] = []string{"10.0.20348"}
	}
	for key := range fixed {
		if r := s.needs.Get(key); r.Operator() == corev1.NodeSelectorOpIn {
			fixed[key] = slices.Sorted(slices.Values(r.Values()))
		}
	}
	return fixed
}

// systems are the operating systems of a pool's nodes.
func (s *stall) systems() []string {
	r := s.needs.Get(corev1.LabelOSStable)
	if r.Operator() == corev1.NodeSelectorOpIn {
		return slices.Sorted(slices.Values(r.Values()))
	}
	return []string{string(lo.Ternary(s.Class.Windows || !r.Has(string(corev1.Linux)), corev1.Windows, corev1.Linux))}
}
