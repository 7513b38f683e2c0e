// Package devices checks how Karpenter serves pods that claim devices through Dynamic Resource Allocation.
// Kubernetes' own scheduler allocates the claims, so it has the last word on whether a node was the right one.
package devices

import (
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Specs returns the suite.
func Specs() []framework.Spec {
	specs := slices.Concat(requestSpecs(), sharingSpecs(), networkSpecs(), bootSpecs(), disruptionSpecs(), bugSpecs(), []framework.Spec{explainsAllocation, reserved})
	return lo.Map(specs, func(spec framework.Spec, _ int) framework.Spec {
		spec.Since, spec.Settings.Flags = "v1.14.0", lo.Assign(spec.Settings.Flags, map[string]string{"ignore-dra-requests": "false"})
		spec.Needs = append(spec.Needs, provider.Devices, provider.NamedSizes)
		return spec
	})
}
