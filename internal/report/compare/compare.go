// Package compare sets the reports of two runs side by side.
package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

const absent = "-"

// Comparison is every verdict that differs between two runs, and every KPI.
type Comparison struct {
	before, after report.Report
	rows          []row
}

type row struct {
	spec, what, old, new, change string
	worse                        bool
}

// Of compares two runs. A KPI counts as worse if it is so by more than threshold, which is a percentage.
func Of(before, after report.Report, threshold float64) (Comparison, error) {
	if before.Nodes != 0 && after.Nodes != 0 && before.Nodes != after.Nodes {
		return Comparison{}, fmt.Errorf("the old run had %d nodes and the new one %d, so their KPIs say nothing of each other; repeat one with the other's NODES",
			before.Nodes, after.Nodes)
	}
	c := Comparison{before: before, after: after}
	if before.Error != "" || after.Error != "" {
		ending := func(r report.Report) string { return lo.Ternary(r.Error == "", "ok", "broke") }
		c.rows = append(c.rows, row{spec: "the run", what: "set-up", old: ending(before), new: ending(after), worse: before.Error == ""})
	}
	olds, news := lo.GroupBy(before.Specs, report.Spec.Key), lo.GroupBy(after.Specs, report.Spec.Key)
	for _, key := range lo.UniqMap(slices.Concat(after.Specs, before.Specs), func(s report.Spec, _ int) string { return s.Key() }) {
		was, is := worstState(olds[key]), worstState(news[key])
		if was != is {
			regressed := is == report.Failed || (is == report.KnownBug && was == report.Passed)
			c.rows = append(c.rows, row{spec: key, what: "state", old: string(was), new: string(is), worse: regressed})
		}
		c.rows = append(c.rows, kpiRows(key, medians(olds[key]), medians(news[key]), threshold)...)
	}
	return c, nil
}

// worstState speaks for all repetitions of a spec.
func worstState(runs []report.Spec) report.State {
	for _, state := range []report.State{report.Failed, report.KnownBug, report.Passed, report.NotProved, report.Skipped} {
		if slices.ContainsFunc(runs, func(s report.Spec) bool { return s.Verdict() == state }) {
			return state
		}
	}
	return absent
}

// medians gives each KPI its middle value over the repetitions of a spec.
func medians(runs []report.Spec) []report.KPI {
	all := lo.FlatMap(runs, func(s report.Spec, _ int) []report.KPI { return s.KPIs })
	return lo.Map(lo.PartitionBy(all, func(k report.KPI) string { return k.Name }), func(same []report.KPI, _ int) report.KPI {
		slices.SortFunc(same, func(a, b report.KPI) int { return cmp.Compare(a.Value, b.Value) })
		middle := same[len(same)/2]
		middle.Value = (middle.Value + same[(len(same)-1)/2].Value) / 2
		return middle
	})
}

func kpiRows(spec string, olds, news []report.KPI, threshold float64) []row {
	name := func(k report.KPI) string { return k.Name }
	oldByName, newByName := lo.KeyBy(olds, name), lo.KeyBy(news, name)
	return lo.Map(lo.UniqBy(slices.Concat(news, olds), name), func(k report.KPI, _ int) row {
		was, inOld := oldByName[k.Name]
		is, inNew := newByName[k.Name]
		r := row{spec: spec, what: k.Name, old: lo.Ternary(inOld, was.Amount(), absent), new: lo.Ternary(inNew, is.Amount(), absent)}
		if inOld && inNew && is.Value != was.Value {
			percent := 100 * (is.Value - was.Value) / math.Abs(was.Value) // infinite from zero
			r.change = lo.Ternary(was.Value == 0, "from zero", fmt.Sprintf("%+.1f%%", percent))
			r.worse = lo.Ternary(is.HigherIsBetter, -percent, percent) > threshold
		}
		return r
	})
}

// Regressions counts the new failures, and the KPIs that are worse.
func (c Comparison) Regressions() int { return lo.CountBy(c.rows, func(r row) bool { return r.worse }) }

func (c Comparison) String() string {
	var text strings.Builder
	describe := func(r report.Report) string {
		return fmt.Sprintf("%s: %s, %s%s", r.Setup, r.Result, report.Count(len(r.Specs), "spec"), lo.Ternary(r.Interrupted, ", interrupted", ""))
	}
	fmt.Fprintf(&text, "Old: %s\nNew: %s\n\n", describe(c.before), describe(c.after))
	if len(c.rows) > 0 {
		var aligned strings.Builder
		table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "SPEC\tWHAT\tOLD\tNEW\tCHANGE\t")
		for _, r := range c.rows {
			fmt.Fprintln(table, strings.Join([]string{r.spec, r.what, r.old, r.new, r.change, lo.Ternary(r.worse, "WORSE", "")}, "\t"))
		}
		_ = table.Flush() // a Builder never fails to write
		for line := range strings.Lines(aligned.String() + "\n") {
			fmt.Fprintln(&text, strings.TrimSpace(line))
		}
	}
	fmt.Fprintln(&text, report.Count(c.Regressions(), "regression"))
	return text.String()
}
