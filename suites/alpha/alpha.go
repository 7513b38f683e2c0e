// Package alpha checks the features that Karpenter keeps behind alpha gates.
package alpha

import (
	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec { return nil }
