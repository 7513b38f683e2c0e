package catalogue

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
		query Query
		nodes int
	}{
		"by default":                     {Query{}, 0},
		"a focus that others match too":  {Query{Filter: selection.Filter{Focus: "drifts"}}, 0},
		"a focus that only it matches":   {Query{Filter: selection.Filter{Focus: "^scale-01$"}}, 100},
		"by name":                        {Query{Filter: selection.Filter{Suites: []string{"drift", "scale"}}}, 100},
		"by its size":                    {Query{Nodes: 7}, 7},
		"a size, but another suite only": {Query{Nodes: 7, Filter: selection.Filter{Suites: []string{"drift"}}}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var setup report.Setup
			specs, err := c.query.Select(&setup)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(setup.Nodes).To(Equal(c.nodes))
			g.Expect(lo.ContainsBy(specs, func(s framework.Spec) bool { return s.ID == "scale-01" })).To(Equal(c.nodes > 0))
		})
	}
	NewWithT(t).Expect((&Query{Nodes: -1}).Select(&report.Setup{})).Error().To(MatchError(ContainSubstring("from 1 to 5000")))
}

func TestOnlyARunOfScaleSpecsAloneIsTunedForTheFleet(t *testing.T) {
	g := NewWithT(t)
	fleet := func(suites ...string) int {
		var setup report.Setup
		specs, err := (&Query{Nodes: 1000, Filter: selection.Filter{Suites: suites}}).Select(&setup)
		g.Expect(err).NotTo(HaveOccurred())
		return Fleet(specs, setup.Nodes)
	}
	g.Expect(fleet()).To(Equal(1000))
	g.Expect(fleet("scale", "repair")).To(BeZero())
}
