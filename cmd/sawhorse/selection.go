package main

import (
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
	"github.com/karpenter-sawhorse/sawhorse/suites"
)

// selectionFlags choose specs.
type selectionFlags struct {
	filter selection.Filter
	shard  string
}

func (f *selectionFlags) addTo(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.filter.Suites, "suite", nil, "only these `suites`, such as repair,drift")
	flags.StringVar(&f.filter.Focus, "focus", "", "only specs whose id, id/variant or name matches this `regex`")
	flags.StringVar(&f.filter.Labels, "labels", "", "only specs that pass this Ginkgo label `filter`, such as 'smoke && !slow'")
	flags.StringVar(&f.shard, "shard", "", "only part `i/n` of the selection, balanced by expected duration")
}

// apply returns the chosen specs, and records the choice in setup.
func (f *selectionFlags) apply(setup *report.Setup) ([]framework.Spec, error) {
	shard, err := selection.ParseShard(f.shard)
	if err != nil {
		return nil, err
	}
	filter := f.filter
	filter.Suites = lo.Compact(lo.Map(filter.Suites, func(suite string, _ int) string { return strings.TrimSpace(suite) }))
	specs, err := filter.Apply(suites.All())
	if err != nil {
		return nil, err
	}
	setup.Selection = report.Selection{Suites: filter.Suites, Focus: filter.Focus, Labels: filter.Labels, Digest: selection.Digest(specs)}
	if f.shard != "" {
		setup.Shard = report.Shard(shard)
	}
	return shard.Of(specs)
}
