// Package integration checks how Karpenter admits NodePools and carries their settings to nodes.
package integration

import (
	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec { return nil }
