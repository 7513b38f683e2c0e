// Package static checks NodePools that keep a fixed number of nodes.
package static

import (
	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec { return nil }
