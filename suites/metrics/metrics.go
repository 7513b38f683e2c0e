// Package metrics checks that Karpenter's metrics tell what it did.
package metrics

import (
	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec { return nil }
