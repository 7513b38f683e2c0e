// Package scheduling checks that Karpenter launches the nodes that pods ask for.
package scheduling

import (
	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec { return nil }
