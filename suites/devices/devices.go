// Package devices checks how Karpenter serves pods that claim devices through Dynamic Resource Allocation.
// Kubernetes' own scheduler allocates the claims, so it has the last word on whether a node was the right one.
package devices

import (
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// later are the specs that ask for the first available of several devices, or for all that match, as v1.15 allocates them.
var later = []string{allDevices.ID, alternatives.ID, partitions.ID, release.ID, podsZone.ID, drawnID}

// Specs returns the suite.
func Specs() []framework.Spec {
	specs := slices.Concat(requestSpecs(), sharingSpecs(), networkSpecs(), bootSpecs(), disruptionSpecs(), bugSpecs(), drawnSpecs(), []framework.Spec{explainsAllocation, reserved})
	return lo.Map(specs, func(spec framework.Spec, _ int) framework.Spec {
		spec.Since = lo.Ternary(slices.Contains(later, spec.ID), "v1.15.0", "v1.14.0")
		spec.Settings.Flags = lo.Assign(spec.Settings.Flags, map[string]string{"ignore-dra-requests": "false"})
		spec.Needs = append(spec.Needs, provider.Devices, provider.NamedSizes)
		return spec
	})
}
