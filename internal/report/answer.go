package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Section is a part of a rehearsal's answer, in words: some facts, a list or a table.
type Section struct {
	Heading string     `json:"heading"`
	Facts   []Setting  `json:"facts,omitempty"`
	Lines   []string   `json:"lines,omitempty"`
	Columns []string   `json:"columns,omitempty"`
	Rows    [][]string `json:"rows,omitempty"`
}

// Answer is a rehearsal's answer for the page. It has the printed words, and in full the lists that are printed in part.
func (r Report) Answer() (sections []Section) {
	rehearsal := r.Rehearsal
	if rehearsal.Outcome != nil {
		sections = rehearsal.sections()
	}
	sections = append(sections, Section{Heading: "Warnings", Lines: rehearsal.Warnings}, Section{Heading: "Settings", Facts: append([]Setting{
		{"Scenario", Span(rehearsal.Seconds) + " from " + rehearsal.Start.UTC().Format("Mon 2006-01-02 15:04:05 MST")},
		{"Time", r.Timing()},
		{"The same faults again", rehearsal.Command},
	}, rehearsal.Settings...)}, Section{Heading: "Substituted", Lines: rehearsal.Substituted}, Section{Heading: "Ignored", Lines: rehearsal.Ignored})
	return lo.Filter(sections, func(s Section, _ int) bool { return len(s.Facts)+len(s.Lines)+len(s.Rows) > 0 })
}

func (o Outcome) sections() []Section {
	workloads := lo.Map(o.workloadRows(), func(row string, _ int) []string { return strings.Split(row, "\t") })
	return []Section{
		{Heading: "Workloads", Columns: lo.Map(workloads[0], func(name string, _ int) string { return name[:1] + strings.ToLower(name[1:]) }), Rows: workloads[1:]},
		{Heading: "In all", Facts: lo.Map(o.totals(), func(line string, _ int) Setting {
			name, value, _ := strings.Cut(line, ":\t")
			return Setting{name, value}
		})},
		o.aroundEdits(),
		{Heading: "Outages", Columns: []string{"Workload", "From", "Lasting", "Down to", "Why"}, Rows: lo.Map(o.Outages, func(o Outage, _ int) []string {
			return []string{o.Workload, Span(o.At), o.lasting(), o.Lowest.String(), o.Why()}
		})},
		{Heading: "Stuck", Columns: []string{"What", "From", "Lasting", "Cause", "Reason"}, Rows: lo.Map(o.Stuck, func(s Stuck, _ int) []string {
			return []string{s.Subject, Span(s.At), s.lasting(), s.Cause, s.Reason}
		})},
		{Heading: "Nodes replaced", Columns: []string{"Node", "At", "NodePool", "Why"}, Rows: lo.Map(o.Nodes.Replaced, func(r Replaced, _ int) []string {
			return []string{r.Name, Span(r.At), r.NodePool, r.why()}
		})},
		{Heading: "Steps", Columns: []string{"Step", "At", "Effect"}, Rows: lo.Map(o.Steps, func(s Step, _ int) []string {
			return []string{s.Name, Span(s.At), s.Effect}
		})},
	}
}

// period is the time before the first edit, or from an edit until the next.
type period struct {
	Step
	until float64
}

func (p period) has(at float64) bool { return at >= p.At && at < p.until }

// levels are those that held at some time in the period.
func (p period) levels(all []Level) []Level {
	return lo.Filter(all, func(l Level, i int) bool { return l.At < p.until && (i == len(all)-1 || all[i+1].At > p.At) })
}

// aroundEdits has a column for the time before the first edit, and one for the time after each.
func (o Outcome) aroundEdits() Section {
	table := Section{Heading: "Before and after the edits", Columns: []string{""}}
	periods := []period{{until: o.EndedAt + 1}}
	for _, step := range o.Steps {
		if step.Edit {
			periods[len(periods)-1].until = step.At
			periods = append(periods, period{step, o.EndedAt + 1})
			table.Columns = append(table.Columns, "After "+step.Name)
		}
	}
	if len(periods) == 1 {
		return Section{}
	}
	table.Columns = slices.Insert(table.Columns, 1, "Before")
	add := func(name string, cell func(period) string) {
		table.Rows = append(table.Rows, append([]string{name}, lo.Map(periods, func(p period, _ int) string { return cell(p) })...))
	}
	add("Time", func(p period) string { return Span(p.At) + " to " + Span(min(p.until, o.EndedAt)) })
	add("Effect of the edit", func(p period) string { return p.Effect })
	add("Nodes", func(p period) string {
		counts := lo.Map(p.levels(o.Nodes.Levels), func(l Level, _ int) int { return l.Of })
		return fmt.Sprintf("%d at the peak, %d at the end", lo.Max(counts), lo.LastOrEmpty(counts))
	})
	add("Nodes replaced", func(p period) string {
		replaced := lo.Filter(o.Nodes.Replaced, func(r Replaced, _ int) bool { return p.has(r.At) })
		return fmt.Sprint(len(replaced), tallied(lo.CountValuesBy(replaced, Replaced.why)))
	})
	add("Stuck", func(p period) string {
		stuck := lo.Filter(o.Stuck, func(s Stuck, _ int) bool { return s.At < p.until && s.At+s.Seconds > p.At })
		return fmt.Sprint(len(stuck), tallied(lo.CountValuesBy(stuck, func(s Stuck) string { return s.Cause })))
	})
	for _, w := range o.Workloads {
		add("Lowest availability of "+w.Name, func(p period) string {
			wanting := lo.Filter(p.levels(w.Levels), func(l Level, _ int) bool { return l.Of > 0 })
			if len(wanting) == 0 {
				return "wants no pods"
			}
			lowest := lo.MinBy(wanting, func(a, b Level) bool { return a.Percent() < b.Percent() })
			return Level{Ready: min(lowest.Ready, lowest.Of), Of: lowest.Of}.String()
		})
	}
	return table
}
