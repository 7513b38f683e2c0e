// Package nodeclaim checks the life of a NodeClaim, from launch to garbage collection.
package nodeclaim

import (
	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Specs returns the suite.
func Specs() []framework.Spec { return nil }
