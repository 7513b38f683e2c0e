package compare_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/compare"
)

func ended(states ...report.State) (r report.Report) {
	for _, state := range states {
		r.Specs = append(r.Specs, report.Spec{ID: "repair-01", State: state})
	}
	return r
}

func measured(higherIsBetter bool, values ...float64) (r report.Report) {
	for _, value := range values {
		kpi := report.KPI{Name: "time", Value: value, Unit: "s", HigherIsBetter: higherIsBetter}
		r.Specs = append(r.Specs, report.Spec{ID: "scale-01", State: report.Passed, KPIs: []report.KPI{kpi}})
	}
	return r
}

func TestWhatCountsAsARegression(t *testing.T) {
	for name, c := range map[string]struct {
		before, after report.Report
		regressions   int
		line          string
	}{
		"a new failure":             {ended(report.Passed), ended(report.Failed), 1, `repair-01 +state +passed +failed +WORSE`},
		"a new spec that fails":     {ended(), ended(report.Failed), 1, `state +- +failed +WORSE`},
		"one failed repetition":     {ended(report.Passed), ended(report.Passed, report.Failed), 1, `passed +failed`},
		"a bug that is back":        {ended(report.Passed), ended(report.KnownBug), 1, `passed +known-bug +WORSE`},
		"a run that broke":          {ended(), report.Report{Error: "etcd died"}, 1, `the run +set-up +ok +broke +WORSE`},
		"an old failure":            {ended(report.Failed), ended(report.Failed), 0, `\n\n0 regressions`},
		"a fix":                     {ended(report.Failed), ended(report.Passed), 0, `failed +passed\n`},
		"a spec that did not run":   {ended(report.Passed), ended(), 0, `passed +-\n`},
		"a KPI at the threshold":    {measured(false, 10), measured(false, 12), 0, `time +10 s +12 s +\+20.0%\n`},
		"a KPI beyond it":           {measured(false, 10), measured(false, 12.1), 1, `\+21.0% +WORSE`},
		"a KPI that improved":       {measured(false, 10), measured(false, 1), 0, `-90.0%\n`},
		"a fall where more is good": {measured(true, 10), measured(true, 7), 1, `-30.0% +WORSE`},
		"a rise where more is good": {measured(true, 10), measured(true, 20), 0, `\+100.0%\n`},
		"a rise from zero":          {measured(false, 0), measured(false, 1), 1, `from zero +WORSE`},
		"zero both times":           {measured(false, 0), measured(false, 0), 0, `0 s +0 s\n`},
		"one slow repetition":       {measured(false, 9, 11), measured(false, 50, 10, 9), 0, `10 s +10 s\n`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			comparison, err := compare.Of(c.before, c.after, 20)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(comparison.Regressions()).To(Equal(c.regressions))
			g.Expect(comparison.String()).To(MatchRegexp(c.line))
		})
	}
}

func TestFleetsOfDifferentSizesAreNotCompared(t *testing.T) {
	small, large := measured(false, 1), measured(false, 10)
	small.Nodes, large.Nodes = 100, 1000
	NewWithT(t).Expect(compare.Of(small, large, 20)).Error().To(MatchError(ContainSubstring("100 nodes and the new one 1000")))
}
