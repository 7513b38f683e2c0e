package scheduling

import (
	"cmp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
)

// choice is a well-known label, and a value of it that the cloud would not pick by itself where there is one.
type choice struct {
	variant, what string
	needs         []provider.Capability
	label         func(provider.Provider) provider.Label
	// beta is its deprecated name.
	beta string
}

func fixed(key, value string) func(provider.Provider) provider.Label {
	return func(provider.Provider) provider.Label { return provider.Label{Key: key, Value: value} }
}

var choices = []choice{
	{"instance-type", "instance type", needsSizes,
		func(p provider.Provider) provider.Label {
			return provider.Label{Key: instanceType, Value: p.Sizes.Medium}
		}, corev1.LabelInstanceType},
	{"zone", "zone", needsZones,
		func(p provider.Provider) provider.Label { return provider.Label{Key: zone, Value: p.Zones[1]} }, corev1.LabelFailureDomainBetaZone},
	{"architecture", "architecture", []provider.Capability{provider.Arm64}, fixed(corev1.LabelArchStable, karpv1.ArchitectureArm64), "beta.kubernetes.io/arch"},
	{"os", "operating system", nil, fixed(corev1.LabelOSStable, string(corev1.Linux)), "beta.kubernetes.io/os"},
	{"capacity-type", "capacity type", []provider.Capability{provider.Spot}, fixed(capacityType, karpv1.CapacityTypeOnDemand), ""},
	{"provider-label", "label of the provider's own", []provider.Capability{provider.OwnLabel},
		func(p provider.Provider) provider.Label { return p.Details.Label }, ""},
}

func labelSpecs() []framework.Spec {
	specs := []framework.Spec{selectedPool, zoneAlias}
	for _, c := range choices {
		specs = append(specs, selects("scheduling-02", "launches a node with the "+c.what+" that a pod selects", c, ""))
		if c.beta != "" {
			specs = append(specs, selects("scheduling-03", "takes "+c.beta+" in a pod's selector for its stable successor", c, c.beta))
		}
	}
	for _, domain := range []string{"node-restriction.kubernetes.io", "node.kubernetes.io", "kops.k8s.io"} {
		specs = append(specs, labelsUnder(domain))
	}
	return specs
}

func selects(id, name string, c choice, alias string) framework.Spec {
	var since string
	if c.variant == "capacity-type" {
		since = "v1.7.0" // older releases pass over a pod that selects an unknown capacity type without an event
	}
	return framework.Spec{
		ID: id, Variant: c.variant, Name: name, Needs: c.needs,
		Since: since, MaxNodes: 1, Takes: time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			label := c.label(sim.Provider)
			key := cmp.Or(alias, label.Key)
			pool := sim.NodePool(ctx, nodepool.Sizes(), nodepool.CapacityTypes(karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand))

			unplaceable := sim.Pod(ctx, pool, workload.Select(key, placement.Unheard))
			placement.AwaitRefusal(ctx, sim, unplaceable, label.Key, placement.Unheard)

			By("selecting a value that the cloud has")
			node := placement.SoleNode(ctx, sim, sim.Pod(ctx, pool, workload.Select(key, label.Value)))
			placement.ExpectPinned(node, label.Key, label.Value)
		},
	}
}

var selectedPool = framework.Spec{
	ID: "scheduling-02", Variant: "nodepool",
	Name:     "launches from the NodePool that a pod selects, although a heavier one would do",
	MaxNodes: 1, Takes: 45 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sim.NodePool(ctx, nodepool.Weight(100))
		selected := sim.NodePool(ctx)
		node := placement.SoleNode(ctx, sim, sim.Pod(ctx, nil, workload.Select(karpv1.NodePoolLabelKey, selected.Name)))
		placement.ExpectPinned(node, karpv1.NodePoolLabelKey, selected.Name)
	},
}

func labelsUnder(domain string) framework.Spec {
	return framework.Spec{
		ID: "scheduling-04", Variant: strings.ReplaceAll(domain, ".", "-"),
		Name:  "gives a node the labels under " + domain + " that its pool sets or its pod chooses",
		Since: "v1.9.0", MaxNodes: 1, Takes: 45 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			set, chosen := domain+"/team", "a."+domain+"/tier"
			pool := sim.NodePool(ctx, nodepool.Label(set, "blue"),
				nodepool.Require(karpv1.NodeSelectorRequirementWithMinValues{Key: chosen, Operator: corev1.NodeSelectorOpExists}))
			node := placement.SoleNode(ctx, sim, sim.Pod(ctx, pool, workload.Select(set, "blue"), workload.Select(chosen, "gold")))

			labelled := And(HaveKeyWithValue(set, "blue"), HaveKeyWithValue(chosen, "gold"))
			Expect(node.ClaimChanges()[0].Object.Labels).To(labelled, "the NodeClaim's labels before the cloud added any")
			Expect(node.Node().Labels).To(labelled)
		},
	}
}

var zoneAlias = framework.Spec{
	ID:       "scheduling-09",
	Name:     "launches in a zone that meets a pod's terms on both the zone and the provider's alias for it",
	Needs:    []provider.Capability{provider.ThreeZones, provider.ZoneAlias},
	MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		zones, alias, aliases := sim.Provider.Zones, sim.Provider.Details.ZoneAlias, sim.Provider.Details.ZoneAliases
		pool := sim.NodePool(ctx)

		disjoint := sim.Pod(ctx, pool, placement.Require(placement.In(zone, zones[0]), placement.In(alias, aliases[1])))
		placement.AwaitRefusal(ctx, sim, disjoint, "offering")

		By("naming zones that overlap in one")
		overlapping := sim.Pod(ctx, pool, placement.Require(placement.In(zone, zones[0], zones[2]), placement.In(alias, aliases[1], aliases[2])))
		Expect(placement.SoleNode(ctx, sim, overlapping).Node().Labels).To(And(HaveKeyWithValue(zone, zones[2]), HaveKeyWithValue(alias, aliases[2])))
	},
}
