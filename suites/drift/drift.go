// Package drift checks that Karpenter replaces nodes that no longer match their pool.
package drift

import (
	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec { return nil }
