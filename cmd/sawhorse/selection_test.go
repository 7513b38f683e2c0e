package main

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
)

func TestTheScaleSuiteRunsOnlyWhenAskedFor(t *testing.T) {
	for name, c := range map[string]struct {
		flags selectionFlags
		nodes int
	}{
		"by default":                     {selectionFlags{}, 0},
		"a focus that others match too":  {selectionFlags{filter: selection.Filter{Focus: "drifts"}}, 0},
		"a focus that only it matches":   {selectionFlags{filter: selection.Filter{Focus: "^scale-01$"}}, 100},
		"by name":                        {selectionFlags{filter: selection.Filter{Suites: []string{"drift", "scale"}}}, 100},
		"by its size":                    {selectionFlags{nodes: 7}, 7},
		"a size, but another suite only": {selectionFlags{nodes: 7, filter: selection.Filter{Suites: []string{"drift"}}}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var setup report.Setup
			specs, err := c.flags.apply(&setup)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(setup.Nodes).To(Equal(c.nodes))
			g.Expect(lo.ContainsBy(specs, func(s framework.Spec) bool { return s.ID == "scale-01" })).To(Equal(c.nodes > 0))
		})
	}
	NewWithT(t).Expect((&selectionFlags{nodes: -1}).apply(&report.Setup{})).Error().To(MatchError(ContainSubstring("from 1 to 5000")))
}

func TestOnlyARunOfScaleSpecsAloneIsTunedForTheFleet(t *testing.T) {
	g := NewWithT(t)
	fleet := func(suites ...string) int {
		var setup report.Setup
		specs, err := (&selectionFlags{nodes: 1000, filter: selection.Filter{Suites: suites}}).apply(&setup)
		g.Expect(err).NotTo(HaveOccurred())
		return fleetOf(specs, setup.Nodes)
	}
	g.Expect(fleet()).To(Equal(1000))
	g.Expect(fleet("scale", "repair")).To(BeZero())
}
