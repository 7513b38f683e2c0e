package steps

import (
	"context"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Logged returns a probe for the lines of Karpenter's log that name the sandbox and have a phrase. It needs provider.ShowsLog.
func Logged(sim *framework.Sandbox, phrase string) func(context.Context) ([]string, error) {
	return func(ctx context.Context) ([]string, error) {
		log, err := sim.Provider.Log(ctx)
		return lo.Filter(slices.Collect(strings.Lines(log)), func(line string, _ int) bool {
			return strings.Contains(line, sim.Name) && strings.Contains(line, phrase)
		}), err
	}
}
