// Package metrics checks that Karpenter's metrics and events tell what it did.
package metrics

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Specs returns the suite.
func Specs() []framework.Spec {
	specs := slices.Concat(removalSpecs(), validationSpecs(), pendingSpecs(), objectSpecs(), decisionSpecs(), schedulerSpecs(), eventSpecs(), []framework.Spec{idleLoop, budgetShown, costFollows})
	return lo.Map(specs, func(spec framework.Spec, _ int) framework.Spec {
		spec.Needs = slices.Concat(spec.Needs, []provider.Capability{provider.Metrics})
		return spec
	})
}

type labels = map[string]string

// rise returns a function that tells by how much the series with those labels have risen since now, in all.
func rise(ctx context.Context, sim *framework.Sandbox, name string, matching labels) func() float64 {
	GinkgoHelper()
	total := func() float64 { return lo.Sum(sim.Metric(ctx, name, matching)) }
	before := total()
	return func() float64 { return total() - before }
}
