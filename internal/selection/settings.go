package selection

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules/release"
)

const (
	repairGate = "NodeRepair"
	legacyFlag = "legacy-node-repair"
	// newRepair is the release before which all repair is what legacyFlag now asks for.
	newRepair = "v1.15.0"
)

// FlagDefaults are those of Karpenter's flags that specs set or rely on.
var FlagDefaults = map[string]string{
	"batch-idle-duration": "1s", "batch-max-duration": "10s", "preference-policy": "Respect", "min-values-policy": "Strict",
	"ignore-dra-requests": "true", "scheduler-config": "", legacyFlag: "false",
}

// introduced has the first release of gates and flags. Karpenter ignores one that it does not know.
var introduced = map[string]string{
	repairGate: "v1.1.0", "ReservedCapacity": "v1.3.0", "NodeOverlay": "v1.7.0", "StaticCapacity": "v1.8.0", "CapacityBuffer": "v1.14.0",
	"TerminateFirstDrift": "v1.15.0", "TerminateFirstRepair": "v1.15.0", "PodDeletionCostManagement": "v1.15.0",
	"preference-policy": "v1.4.0", "min-values-policy": "v1.6.0", "ignore-dra-requests": "v1.7.0", "scheduler-config": "v1.15.0",
}

func firstRelease(since string, settings provider.Settings) string {
	for _, name := range slices.Concat(lo.Keys(settings.FeatureGates), lo.Keys(settings.Flags)) {
		if since == "" || release.Before(since, introduced[name]) {
			since = introduced[name]
		}
	}
	return since
}

// InEffect returns the settings that would make the newest Karpenter behave as that release does.
func InEffect(settings provider.Settings, karpenter string) provider.Settings {
	if release.Before(karpenter, newRepair) {
		settings.Flags = lo.Assign(settings.Flags, map[string]string{legacyFlag: "true"})
	}
	return settings
}

// needed spells out what a spec takes for granted.
func (r Rules) needed(spec framework.Spec) provider.Settings {
	needed := spec.Settings
	if needsRepair(spec) {
		needed.FeatureGates = lo.Assign(map[string]bool{repairGate: true}, needed.FeatureGates)
		needed.Flags = lo.Assign(map[string]string{legacyFlag: "false"}, needed.Flags)
	}
	return InEffect(needed, r.Karpenter)
}

// Unmet are those of the settings that the controller does not run with.
func (r Rules) Unmet(needed provider.Settings) provider.Settings {
	running := InEffect(r.Existing.Running, r.Karpenter)
	gates := lo.Assign(map[string]bool{"ReservedCapacity": !release.Before(r.Karpenter, "v1.6.0")}, running.FeatureGates)
	flags := lo.Assign(FlagDefaults, running.Flags)
	return provider.Settings{
		FeatureGates: lo.OmitBy(needed.FeatureGates, func(gate string, on bool) bool { return gates[gate] == on }),
		Flags:        lo.OmitBy(needed.Flags, func(flag, value string) bool { return flags[flag] == value }),
	}
}

// Unusual are those of the flags that differ from what specs take for granted.
func Unusual(settings provider.Settings) provider.Settings {
	return provider.Settings{Flags: lo.OmitBy(settings.Flags, func(flag, value string) bool {
		usual, matters := FlagDefaults[flag]
		return !matters || flag == legacyFlag || value == usual
	})}
}

// Describe puts gates and flags on one line.
func Describe(settings provider.Settings) string {
	var words []string
	for _, gate := range slices.Sorted(maps.Keys(settings.FeatureGates)) {
		words = append(words, fmt.Sprintf("%s=%t", gate, settings.FeatureGates[gate]))
	}
	for _, flag := range slices.Sorted(maps.Keys(settings.Flags)) {
		words = append(words, "--"+flag+"="+lo.Ellipsis(strings.Join(strings.Fields(settings.Flags[flag]), " "), 30))
	}
	return strings.Join(words, ", ")
}
