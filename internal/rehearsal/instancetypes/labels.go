package instancetypes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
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
}, pricelist.OfferingLabels...)

// isProviders reports whether a label is in a domain of a pool's provider.
func (p *pool) isProviders(key string) bool {
	domain := karpv1.GetLabelDomain(key)
	companion := map[string]string{clouds.AzureGroup: "kubernetes.azure.com", clouds.GCPGroup: "cloud.google.com"}[p.Class.Group]
	return domain != "" && (domain == p.Class.Group || domain == companion || isKarpenterProviders(domain) && p.needs.Has(key))
}

func isKarpenterProviders(domain string) bool {
	return strings.HasPrefix(domain, "karpenter.") && domain != "karpenter.sh"
}

// decidedByType reports whether a pool's nodes owe a label to their instance type or offering.
func (c *Catalogue) decidedByType(p *pool, key string) bool {
	return slices.Contains(builtIn, key) || slices.Contains(c.Labels, key) && (p.isProviders(key) || p.needs.Has(key))
}

// registerLabels finds the providers' labels among those that pools and pods mention.
func (c *Catalogue) registerLabels(f *fleet.Fleet) {
	all := mentions(f)
	mentioned := lo.Map(all, func(r corev1.NodeSelectorRequirement, _ int) string { return r.Key })
	c.Labels = []string{corev1.LabelWindowsBuild}
	for _, key := range lo.Uniq(mentioned) {
		// People put labels of the cloud's own domain on their templates, and expect them only there.
		usersOwn := !isKarpenterProviders(karpv1.GetLabelDomain(key)) &&
			lo.SomeBy(c.pools, func(p *pool) bool { return lo.HasKey(p.Spec.Template.Labels, key) })
		if fleet.IsZoneLabel(key) && key != corev1.LabelTopologyZone {
			c.ZoneLabels = append(c.ZoneLabels, key)
		} else if !usersOwn && lo.SomeBy(c.pools, func(p *pool) bool { return p.isProviders(key) }) {
			c.Labels = append(c.Labels, key)
		}
	}
	for _, p := range c.pools {
		if p.source != nil {
			c.Labels = lo.Union(c.Labels, p.source.labels)
		}
		if p.source != nil && p.source.ofEC2 {
			c.assumeLabels(p, all)
		}
		c.Labels = lo.Union(c.Labels, lo.Keys(p.fixed))
	}
	// Every type must state a label that another has, and every pool that sets it must agree with its types.
	for _, p := range c.pools {
		for key, value := range p.Spec.Template.Labels {
			if slices.Contains(c.Labels, key) && !isKarpenterProviders(karpv1.GetLabelDomain(key)) {
				p.fixed[key] = []string{value}
			}
		}
	}
}

// assumeLabels gives EC2's types the values that are asked for of those labels that only an account could tell.
func (c *Catalogue) assumeLabels(p *pool, mentioned []corev1.NodeSelectorRequirement) {
	tenancy := p.Class.Group + "/instance-tenancy"
	p.fixed[tenancy] = []string{"default"}
	for _, r := range mentioned {
		rest, own := strings.CutPrefix(r.Key, p.Class.Group+"/")
		ofAccount := own && (strings.HasPrefix(rest, "capacity-reservation-") || strings.HasPrefix(rest, "placement-group-"))
		if r.Operator == corev1.NodeSelectorOpIn && (ofAccount || r.Key == tenancy) {
			p.fixed[r.Key] = lo.Union(p.fixed[r.Key], r.Values)
			if ofAccount {
				c.notes.Warnings.Add("Any node may have the label %s that is asked for, where only those of a real reservation or placement group would", r.Key)
			}
		}
	}
}

// mentions returns all that pools and pods require or prefer of a node's labels.
func mentions(f *fleet.Fleet) (all []corev1.NodeSelectorRequirement) {
	for _, p := range f.Pools {
		for _, r := range p.Spec.Template.Spec.Requirements {
			all = append(all, corev1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values})
		}
		all = append(all, fleet.Terms(&corev1.PodSpec{NodeSelector: p.Spec.Template.Labels})[0]...)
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
func (p *pool) fixedLabels(region string) map[string][]string {
	fixed := map[string][]string{corev1.LabelTopologyRegion: {region}}
	switch p.Class.Group {
	case clouds.AutoModeGroup:
		fixed["eks.amazonaws.com/compute-type"] = []string{"auto"}
	case clouds.AzureGroup:
		fixed["kubernetes.azure.com/mode"], fixed["kubernetes.azure.com/cluster"] = []string{"user"}, []string{"rehearsal"}
	}
	if p.Class.Group != clouds.KWOKGroup && p.Class.Group != "" {
		fixed[karpv1.NodeClassLabelKey(p.Class.GroupKind())] = []string{p.Class.Name}
	}
	if p.class.Windows() {
		builds := map[string]string{"windows2019": "10.0.17763", "windows2025": "10.0.26100"}
		fixed[corev1.LabelWindowsBuild] = []string{cmp.Or(builds[p.class.ImageFamily], "10.0.20348")}
	}
	for key := range fixed {
		if r := p.needs.Get(key); r.Operator() == corev1.NodeSelectorOpIn {
			fixed[key] = slices.Sorted(slices.Values(r.Values()))
		}
	}
	return fixed
}

// systems are the operating systems of a pool's nodes. The NodeClass decides, if it names an image.
func (p *pool) systems() []string {
	switch r := p.needs.Get(corev1.LabelOSStable); {
	case p.class.Windows():
		return []string{string(corev1.Windows)}
	case p.class.ImageFamily != "":
		return []string{string(corev1.Linux)}
	case r.Operator() == corev1.NodeSelectorOpIn:
		return sorted(r.Values())
	case r.Has(string(corev1.Linux)):
		return []string{string(corev1.Linux)}
	default:
		return []string{string(corev1.Windows)}
	}
}
