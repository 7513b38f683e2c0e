package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/catalogue"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
	"github.com/karpenter-sawhorse/sawhorse/suites"
)

// mostNodes is what Kubernetes supports.
const mostNodes = 5000

// selectionFlags choose specs.
type selectionFlags struct {
	filter selection.Filter
	shard  string
	nodes  int
}

func (f *selectionFlags) addTo(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.filter.Suites, "suite", nil, "only these `suites`, such as repair,drift")
	flags.StringVar(&f.filter.Focus, "focus", "", "only specs whose id, id/variant or name matches this `regex`")
	flags.StringVar(&f.filter.Labels, "labels", "", "only specs that pass this Ginkgo label `filter`, such as 'smoke && !slow'")
	flags.StringVar(&f.shard, "shard", "", "only part `i/n` of the selection, balanced by expected duration")
	flags.IntVar(&f.nodes, "nodes", 0, fmt.Sprintf("run the scale suite on a fleet of `n` nodes (default %d)", catalogue.DefaultNodes))
}

// apply returns the chosen specs, and records the choice in setup.
func (f *selectionFlags) apply(setup *report.Setup) ([]framework.Spec, error) {
	shard, err := selection.ParseShard(f.shard)
	if err != nil {
		return nil, err
	}
	filter := f.filter
	filter.Suites = lo.Compact(lo.Map(filter.Suites, func(suite string, _ int) string { return strings.TrimSpace(suite) }))
	specs, err := f.matching(filter)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(specs, isScale) {
		setup.Nodes = cmp.Or(f.nodes, catalogue.DefaultNodes)
	}
	setup.Selection = report.Selection{Suites: filter.Suites, Focus: filter.Focus, Labels: filter.Labels, Digest: selection.Digest(specs)}
	if f.shard != "" {
		setup.Shard = report.Shard(shard)
	}
	return shard.Of(specs)
}

// fleetOf is the fleet that clusters may be tuned for: none, if a spec of another suite would feel the tuning.
func fleetOf(specs []framework.Spec, nodes int) int {
	return lo.Ternary(lo.EveryBy(specs, isScale), nodes, 0)
}

func isScale(spec framework.Spec) bool { return spec.Suite() == catalogue.Scale }

// matching leaves out the scale suite unless it is named, is given a size, or is all that the filter matches.
func (f *selectionFlags) matching(filter selection.Filter) ([]framework.Spec, error) {
	switch {
	case f.nodes < 0 || f.nodes > mostNodes:
		return nil, fmt.Errorf("nodes is the size of the scale suite's fleet, and must be from 1 to %d, not %d", mostNodes, f.nodes)
	case f.nodes == 0:
		if specs, err := filter.Apply(suites.All()); err == nil {
			return specs, nil
		}
	case len(filter.Suites) == 0:
		filter.Suites = []string{catalogue.Scale}
	}
	return filter.Apply(catalogue.All(f.nodes))
}
