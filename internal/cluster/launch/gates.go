package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	cliflag "k8s.io/component-base/cli/flag"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

// ParseGates refuses a gate that does not exist, because Karpenter would ignore it without a word.
func ParseGates(text, checkout string) (map[string]bool, error) {
	known, gates := knownGates(checkout), map[string]bool{}
	choices := "the gates are " + strings.Join(known, ", ")
	if err := cliflag.NewMapStringBool(&gates).Set(text); err != nil {
		return nil, fmt.Errorf("the feature gates %q are not a list such as NodeRepair=false,StaticCapacity=true; %s", text, choices)
	}
	if unknown := lo.Without(lo.Keys(gates), known...); len(unknown) > 0 {
		return nil, fmt.Errorf("unknown feature gate %q; %s", slices.Min(unknown), choices)
	}
	return gates, nil
}

// knownGates are those of the release, and any that a checkout adds.
func knownGates(checkout string) []string {
	known := lo.Map(options.KarpenterFeatureGates, func(gate options.FeatureGate, _ int) string { return gate.Name })
	if checkout != "" {
		source, _ := os.ReadFile(filepath.Join(checkout, "pkg/operator/options/options.go")) // the build judges the checkout
		for _, match := range regexp.MustCompile(`FeatureGate\{\s*Name:\s*"(\w+)"`).FindAllSubmatch(source, -1) {
			known = append(known, string(match[1]))
		}
	}
	return lo.Uniq(known)
}
