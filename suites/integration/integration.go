// Package integration checks what Karpenter makes of a NodePool, and how it works with the rest of a cluster.
package integration

import (
	"slices"

	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec {
	return slices.Concat(
		daemonSpecs(),
		admissionSpecs(),
		readinessSpecs(),
		templateSpecs(),
		fleetSpecs(),
		validationSpecs(),
		[]framework.Spec{throttled},
	)
}

// A small node has room for one pod of this size, and a medium one for two.
const (
	overHalf      = "1200m"
	overHalfMilli = 1200
)
