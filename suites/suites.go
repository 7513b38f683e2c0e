// Package suites gathers Sawhorse's specs.
package suites

import "github.com/karpenter-sawhorse/sawhorse/framework"

// All returns every spec, suite by suite.
func All() []framework.Spec { return nil }
