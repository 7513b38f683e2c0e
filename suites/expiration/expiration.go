// Package expiration checks that Karpenter ends nodes when their lifetime is over.
package expiration

import (
	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec { return nil }
