// Package known asserts the right behaviour where Karpenter has a known bug.
package known

import (
	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec { return nil }
