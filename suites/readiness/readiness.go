// Package readiness checks a provider's readiness TTL, which repairs nodes that never initialize.
package readiness

import (
	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec { return nil }
