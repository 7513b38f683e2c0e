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
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// settings are all that shapes the answer besides the manifests.
func (p *Plan) settings(karpenter string) []report.Setting {
	if places := p.installation.Places; len(places) > 0 {
		karpenter += ", with the settings in " + strings.Join(places, " and ")
	}
	flags := lo.Assign(DecisiveFlags, p.Settings.Flags)
	gates := lo.SliceToMap(options.KarpenterFeatureGates, func(gate options.FeatureGate) (string, bool) { return gate.Name, gate.Default })
	types := slices.Clone(p.instanceTypes.Sources)
	if p.instanceTypes.Approximate {
		types = append(types, "generic ones")
	}
	behaviours := lo.Map(p.fleet.Pools, func(pool *fleet.Pool, _ int) string { return p.describeCloud(p.cloudOf(pool)) })
	return []report.Setting{
		{Name: "Karpenter", Value: karpenter},
		{Name: "Feature gates", Value: assignments("", lo.Assign(gates, p.Settings.FeatureGates))},
		{Name: "Flags", Value: assignments("--", flags)},
		{Name: "Cloud", Value: strings.Join(lo.Uniq(behaviours), "\n")},
		{Name: "Repair policies", Value: p.repairs()},
		{Name: "Node boot time", Value: report.Span(p.BootTime.Seconds())},
		{Name: "Pod start-up time", Value: report.Span(p.PodStartTime.Seconds())},
		{Name: "Instance types", Value: cmp.Or(strings.Join(types, ", and "), "none")},
		{Name: "Zones", Value: strings.Join(p.instanceTypes.Zones, ", ")},
		{Name: "Seed", Value: fmt.Sprint(p.Seed)},
	}
}

func (p *Plan) describeCloud(cloud clouds.Cloud) string {
	sizing := fmt.Sprintf("--%s=%v", overheadFlag, p.provider.sizing.VMMemoryOverhead)
	switch cloud {
	case clouds.AWS:
		notices := "no --interruption-queue, so spot notices go unheard"
		if p.provider.queue != "" {
			notices = "an interruption queue"
		}
		return fmt.Sprintf("AWS, with %s\n%s --%s=%d", notices, sizing, reservedENIsFlag, p.provider.sizing.ReservedENIs)
	case clouds.AutoMode:
		return "EKS Auto Mode, with " + sizing
	case clouds.Azure:
		return "Azure, where only node repair acts on a spot notice, with " + sizing
	default:
		return "the fake cloud, which hears every spot notice, and whose kubelet reserves only 100m of CPU and 10Mi"
	}
}

func (p *Plan) repairsFrom() string {
	switch {
	case p.Provider != "":
		return "the policies of " + p.Provider
	case p.cloud().IsEC2():
		return "AWS's policies"
	case p.cloud() == clouds.Azure:
		return "Azure's policies"
	default:
		return "the fake cloud's policies"
	}
}

// repairs has a line for all the conditions that are treated alike.
func (p *Plan) repairs() string {
	if !p.Settings.FeatureGates[options.NodeRepairFeatureGate.Name] {
		return "none, since NodeRepair is off; --feature-gates NodeRepair=true turns on " + p.repairsFrom()
	}
	lines := lo.Map(lo.PartitionBy(p.Settings.Repairs, treatment), func(alike []provider.RepairPolicy, _ int) string {
		return strings.Join(lo.Map(alike, func(policy provider.RepairPolicy, _ int) string {
			condition := fmt.Sprintf("%s=%s", policy.Condition, policy.Status)
			if policy.ReasonRegex != "" && policy.ReasonRegex != ".*" {
				condition += "/" + policy.ReasonRegex
			}
			return condition
		}), ", ") + ": " + treatment(alike[0])
	})
	return p.repairsFrom() + "\n" + strings.Join(lines, "\n")
}

func treatment(policy provider.RepairPolicy) string {
	action, drain := "replace", "as long as it takes"
	if policy.Reboot {
		action = "reboot"
	}
	if policy.DrainBound != nil {
		drain = report.Span(policy.DrainBound.Seconds())
	}
	return fmt.Sprintf("%s after %s, draining for %s", action, report.Span(policy.Toleration.Seconds()), drain)
}

// assignments lists values by name, three to a line.
func assignments[V string | bool](prefix string, values map[string]V) string {
	words := lo.Map(slices.Sorted(maps.Keys(values)), func(name string, _ int) string { return fmt.Sprintf("%s%s=%v", prefix, name, values[name]) })
	return strings.Join(lo.Map(lo.Chunk(words, 3), func(line []string, _ int) string { return strings.Join(line, " ") }), "\n")
}
