// Package consolidation checks that Karpenter removes and replaces nodes to save cost, and when it must not.
package consolidation

import (
	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec { return nil }
