package rehearsal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// DecisiveFlags are the flags of Karpenter's that change what it does to a fleet, with their defaults.
var DecisiveFlags = map[string]string{
	"preference-policy": "Respect", "min-values-policy": "Strict", "batch-idle-duration": "1s", "batch-max-duration": "10s", "legacy-node-repair": "false",
}

// settings are all that shapes the answer besides the manifests.
func (p *Plan) settings(karpenter string) []report.Setting {
	flags := lo.Assign(DecisiveFlags, p.Settings.Flags)
	types := slices.Clone(p.instanceTypes.Sources)
	if p.instanceTypes.Approximate {
		types = append(types, "generic ones")
	}
	return []report.Setting{
		{Name: "Karpenter", Value: karpenter},
		{Name: "Feature gates", Value: p.gates()},
		{Name: "Flags", Value: inLines(lo.Map(slices.Sorted(maps.Keys(flags)), func(name string, _ int) string { return "--" + name + "=" + flags[name] }))},
		{Name: "Repair policies", Value: p.repairs()},
		{Name: "Node boot time", Value: report.Span(p.BootTime.Seconds())},
		{Name: "Pod start-up time", Value: report.Span(p.PodStartTime.Seconds())},
		{Name: "Instance types", Value: cmp.Or(strings.Join(types, ", and "), "none") + "; the kubelet reserves only 100m of CPU and 10Mi"},
		{Name: "Zones", Value: strings.Join(p.instanceTypes.Zones, ", ")},
		{Name: "Seed", Value: fmt.Sprint(p.Seed)},
	}
}

func (p *Plan) gates() string {
	gates := lo.SliceToMap(options.KarpenterFeatureGates, func(gate options.FeatureGate) (string, bool) { return gate.Name, gate.Default })
	gates = lo.Assign(gates, map[string]bool{options.NodeRepairFeatureGate.Name: true}, p.Settings.FeatureGates)
	text := inLines(lo.Map(slices.Sorted(maps.Keys(gates)), func(name string, _ int) string { return fmt.Sprintf("%s=%t", name, gates[name]) }))
	if !lo.HasKey(p.Settings.FeatureGates, options.NodeRepairFeatureGate.Name) && !options.NodeRepairFeatureGate.Default {
		text += "\n(NodeRepair is on here, but off in Karpenter unless you have turned it on)"
	}
	return text
}

// repairs has a line for all the conditions that are treated alike.
func (p *Plan) repairs() string {
	treatment := func(policy provider.RepairPolicy) string {
		drain := "for as long as it takes"
		if policy.DrainBound != nil {
			drain = "for " + report.Span(policy.DrainBound.Seconds())
		}
		return fmt.Sprintf("%s after %s, draining %s", lo.Ternary(policy.Reboot, "reboot", "replace"), report.Span(policy.Toleration.Seconds()), drain)
	}
	lines := lo.Map(lo.PartitionBy(p.Settings.Repairs, treatment), func(alike []provider.RepairPolicy, _ int) string {
		return strings.Join(lo.Map(alike, func(policy provider.RepairPolicy, _ int) string {
			return fmt.Sprintf("%s=%s%s", policy.Condition, policy.Status, lo.Ternary(policy.ReasonRegex == "" || policy.ReasonRegex == ".*", "", "/"+policy.ReasonRegex))
		}), ", ") + ": " + treatment(alike[0])
	})
	return cmp.Or(p.RepairsFrom, "the fake cloud's (--provider takes yours)") + "\n" + strings.Join(lines, "\n")
}

func inLines(words []string) string {
	return strings.Join(lo.Map(lo.Chunk(words, 3), func(line []string, _ int) string { return strings.Join(line, " ") }), "\n")
}
