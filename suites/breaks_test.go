package suites_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/invariant"
	"github.com/karpenter-sawhorse/sawhorse/suites"
)

func TestBreaksNameInvariantsWithReasons(t *testing.T) {
	names := lo.Map(invariant.All(), func(rule invariant.Invariant, _ int) string { return rule.Name })
	for _, spec := range suites.All() {
		for name, reason := range spec.Breaks {
			if !slices.Contains(names, name) {
				t.Errorf("%s breaks %q, which is not one of %v", spec.Key(), name, names)
			}
			if strings.TrimSpace(reason) == "" {
				t.Errorf("%s gives no reason for breaking %s", spec.Key(), name)
			}
		}
	}
}
