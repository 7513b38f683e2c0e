// Package storage checks how volumes steer launches and hold up termination.
package storage

import (
	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec { return nil }
