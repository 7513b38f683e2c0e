package selection_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
)

func rules(changes ...func(*selection.Rules)) selection.Rules {
	pool := &karpv1.NodePool{}
	nodepool.CapacityTypes("on-demand")(pool)
	nodepool.Allow(corev1.LabelTopologyZone, "a", "c")(pool)
	r := selection.Rules{
		Karpenter: "v1.15.2",
		Provider: provider.Provider{
			Name: "acme", NodePool: pool, Zones: []string{"a", "b", "c"}, Details: provider.Details{ZoneAliases: []string{"1", "2", "3"}},
			Supports: []provider.Capability{provider.Spot, provider.Restarts},
			Repairs:  []provider.RepairPolicy{{Condition: "Sick", Status: "True", Toleration: 30 * time.Minute}},
		},
		Existing: &selection.Existing{MaxNodes: 5, Running: gate("NodeRepair"), MissingCRDs: map[string]string{"NodeOverlay": "NodeOverlay"}},
	}
	for _, change := range changes {
		change(&r)
	}
	return r
}

func gate(name string) provider.Settings {
	return provider.Settings{FeatureGates: map[string]bool{name: true}}
}

func needing(needs ...provider.Capability) framework.Spec { return framework.Spec{Needs: needs} }

func TestSkip(t *testing.T) {
	old := func(r *selection.Rules) { r.Karpenter = "v1.5.5" }
	allowed := func(r *selection.Rules) { r.Existing.AllowDisruptive = true }
	repair, legacy := needing(provider.RepairsOwnCondition), needing(provider.RepairsOwnCondition)
	legacy.Settings.Flags = map[string]string{"legacy-node-repair": "true"}
	static := framework.Spec{Settings: gate("StaticCapacity")}

	for name, c := range map[string]struct {
		spec  framework.Spec
		rules selection.Rules
		want  string
	}{
		"at the ceiling":    {framework.Spec{MaxNodes: 5, Since: "v1.15.0"}, rules(), "^$"},
		"over the ceiling":  {framework.Spec{MaxNodes: 6}, rules(allowed), "6 nodes, and the ceiling is 5"},
		"newer":             {framework.Spec{Since: "v1.10.0"}, rules(old), "needs Karpenter v1.10.0, and this is v1.5.5"},
		"a newer gate":      {static, rules(old, allowed), "needs Karpenter v1.8.0"},
		"an untagged build": {framework.Spec{Since: "v1.10.0"}, rules(func(r *selection.Rules) { r.Karpenter = "v0.0.0-2026-abc" }), "^$"},
		"lacking":           {needing(provider.Arm64), rules(), `acme lacks \[arm64\]`},
		"ruled out":         {needing(provider.Spot), rules(), `NodePool requires karpenter.sh/capacity-type In \[on-demand\]`},
		"too few zones":     {needing(provider.ThreeZones), rules(), `zone In \[b\]`},
		"own policies":      {framework.Spec{Settings: provider.Settings{Repairs: []provider.RepairPolicy{{}}}}, rules(allowed), "repair policies of its own"},

		"disruptive": {framework.Spec{Disruptive: true}, rules(), "--allow-disruptive"},
		"restarting": {needing(provider.Restarts), rules(), "--allow-disruptive"},
		"failing launches": {framework.Spec{Needs: []provider.Capability{provider.Injects(fault.InsufficientCapacity)}},
			rules(func(r *selection.Rules) { r.Provider.Faults = fault.APILayer.Types() }), "holds up other pools, which needs --allow-disruptive"},
		"disruptive, allowed":    {framework.Spec{Disruptive: true}, rules(allowed), "^$"},
		"another gate":           {static, rules(), "restart Karpenter with StaticCapacity=true, which needs --allow-disruptive"},
		"another gate, allowed":  {static, rules(allowed), "^$"},
		"another gate, no means": {static, rules(allowed, func(r *selection.Rules) { r.Provider.Supports = nil }), "cannot restart it"},
		"a gate without its CRD": {framework.Spec{Settings: gate("NodeOverlay")}, rules(allowed), "the CRD of NodeOverlay"},
		"on our own cluster":     {framework.Spec{MaxNodes: 99, Disruptive: true}, rules(func(r *selection.Rules) { r.Existing = nil }), "^$"},

		"repair":                     {repair, rules(), "^$"},
		"repair that is off":         {repair, rules(func(r *selection.Rules) { r.Existing.Running = provider.Settings{} }), "NodeRepair=true"},
		"repair in the other mode":   {repair, rules(func(r *selection.Rules) { r.Existing.Running.Flags = legacy.Settings.Flags }), "--legacy-node-repair=false"},
		"legacy repair":              {legacy, rules(), "--legacy-node-repair=true"},
		"legacy repair, as the only": {legacy, rules(old), "^$"},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(c.rules.Skip(c.spec)).To(MatchRegexp(c.want)) })
	}
}

func TestAdapt(t *testing.T) {
	g := NewWithT(t)
	g.Expect(rules().Adapt(framework.Spec{Settings: gate("StaticCapacity")}).Settings.FeatureGates).To(Equal(map[string]bool{"NodeRepair": true, "StaticCapacity": true}))
	g.Expect(rules().Adapt(needing(provider.RepairsOwnCondition))).To(And(HaveField("Takes", time.Hour), HaveField("Settings.Flags", BeEmpty())))
	g.Expect(selection.Narrow(rules().Provider)).To(And(HaveField("Zones", ConsistOf("a", "c")), HaveField("Details.ZoneAliases", ConsistOf("1", "3"))))
}
