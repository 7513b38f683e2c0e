// Package repair checks that Karpenter replaces unhealthy nodes, at the right time and not when it must hold back.
package repair

import (
	"slices"

	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec {
	return slices.Concat(
		conditionSpecs(),
		breakerSpecs(),
		guardSpecs(),
		legacySpecs(),
		rebootSpecs(),
		[]framework.Spec{explainsMatch},
		rebootDrainSpecs(),
		rebootFailureSpecs(),
		thresholdSpecs(),
		standaloneSpecs(),
		holdUpSpecs(),
		policySpecs(),
	)
}
