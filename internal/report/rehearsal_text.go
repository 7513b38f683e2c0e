package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/samber/lo"
)

// mostListed is how many things of one kind are printed. report.json has them all.
const mostListed = 4

// Heading is what to print before a rehearsal begins.
func (r Rehearsal) Heading() string {
	rows := lo.Map(r.Settings, func(s Setting, _ int) string { return s.Name + ":\t" + strings.ReplaceAll(s.Value, "\n", "\n\t") })
	return fmt.Sprintf("Rehearsing %s for %s from %s\n%s%s", r.Scenario, Span(r.Seconds), r.Start.UTC().Format("Mon 2006-01-02 15:04 MST"),
		indent(columns(rows)), r.Text())
}

// Text lists the notes under their headings.
func (n Notes) Text() string {
	return listed("Substituted", n.Substituted) + listed("Ignored", n.Ignored) + listed("Warnings", n.Warnings)
}

// rehearsalDetails follow the headline.
func (r Report) rehearsalDetails() string {
	var text strings.Builder
	rehearsal := r.Rehearsal
	if outcome := rehearsal.Outcome; outcome != nil {
		text.WriteString("\n" + columns(outcome.workloadRows()) + "\n" + columns(outcome.totals()))
		text.WriteString(listed("Edits", outcome.edits()) + listed("Outages", outcome.outages()) + listed("Stuck", outcome.stuck()))
	}
	text.WriteString(listed("Failures", rehearsal.Failures))
	if r.Error != "" {
		fmt.Fprintf(&text, "\nThe rehearsal could not go on:\n%s", indent(r.Error))
	}
	if rehearsal.Outcome != nil {
		fmt.Fprintf(&text, "\nThe same faults again: %s\n%s", rehearsal.Command, r.Timing())
	}
	return text.String()
}

func (r Report) rehearsalSummary(dir string) string {
	verdict := map[Result]string{RunPassed: "passed", RunFailed: "failed", RunPartial: "was interrupted"}[r.Result]
	if warnings := len(r.Rehearsal.Warnings); warnings > 0 {
		verdict += ", with " + Count(warnings, "warning") + " above"
	}
	return fmt.Sprintf("%s%s\n%sThe rehearsal %s\n",
		listed("In short", lo.Compact([]string{r.Headline()})), r.rehearsalDetails(), resultsIn(dir), verdict)
}

func (o Outcome) workloadRows() []string {
	rows := []string{"WORKLOAD\tLOWEST AVAILABILITY\tTIME TO RECOVER\tEVICTED\tLOST"}
	for _, w := range o.Workloads {
		lowest, recovery := "wants no pods", "-"
		if w.Lowest != nil {
			lowest = w.Lowest.String()
		}
		if !w.Recovered {
			recovery = "not recovered"
		} else if w.RecoverySeconds > 0 {
			recovery = Span(w.RecoverySeconds)
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%d\t%d", w.Name, lowest, recovery, w.PodsEvicted, w.PodsLost))
	}
	return rows
}

// Percent is the share that was Ready. Of none, all are.
func (l Level) Percent() float64 {
	if l.Ready >= l.Of {
		return 100
	}
	return 100 * float64(l.Ready) / float64(l.Of)
}

// String rounds down, so that 100% means all.
func (l Level) String() string {
	return fmt.Sprintf("%.0f%% (%d of %d)", math.Floor(l.Percent()), l.Ready, l.Of)
}

func (o Outcome) totals() []string {
	nodes := fmt.Sprintf("%d at the start%s, %d at the peak, %d at the end", o.Nodes.AtStart, tallied(o.Nodes.Types), o.Nodes.Peak, o.Nodes.AtEnd)
	cost := "not shown, since the instance types are generic"
	if o.Nodes.Approximate {
		nodes += "; these counts are approximate"
	}
	if c := o.Cost; c != nil {
		cost = fmt.Sprintf("%.2f in all; %.2f an hour at the start and %.2f at the end, in %s", c.Total, c.PerHourAtStart, c.PerHourAtEnd, c.Prices)
	}
	replaced := fmt.Sprint(len(o.Nodes.Replaced), tallied(lo.CountValuesBy(o.Nodes.Replaced, Replaced.why)))
	if o.Nodes.Leaving > 0 {
		replaced += fmt.Sprintf("; deleted, and still draining: %d", o.Nodes.Leaving)
	}
	if o.Nodes.FailedLaunches > 0 {
		replaced += fmt.Sprintf("; launches that failed: %d", o.Nodes.FailedLaunches)
	}
	faults := lo.Filter(o.Steps, func(s Step, _ int) bool { return s.Fault != "" })
	injected := fmt.Sprint(len(faults))
	if missed := lo.Filter(faults, func(s Step, _ int) bool { return s.Missed }); len(missed) > 0 {
		injected += fmt.Sprintf(", of which %d hit nothing%s", len(missed), tallied(lo.CountValuesBy(missed, func(s Step) string { return s.Fault })))
	}
	converged := "no"
	if o.Converged {
		converged = "yes"
	} else if o.Unfinished {
		converged = "unknown, since the rehearsal did not finish"
	}
	held := lo.CountBy(lo.Values(o.Invariants), func(violations []string) bool { return len(violations) == 0 })
	return []string{
		"Faults injected:\t" + injected,
		"Nodes:\t" + nodes,
		"Nodes replaced:\t" + replaced,
		fmt.Sprintf("Pods evicted:\t%d, and %d lost without an eviction", o.PodsEvicted, o.PodsLost),
		"Cost:\t" + cost,
		fmt.Sprintf("Invariants:\t%d of %d held", held, len(o.Invariants)),
		"Converged:\t" + converged,
	}
}

func (o Outcome) edits() []string {
	return lo.FilterMap(o.Steps, func(s Step, _ int) (string, bool) {
		return fmt.Sprintf("at %s, %s: %s", Span(s.At), s.Name, s.Effect), s.Edit
	})
}

// stuck gives the longest few of each cause.
func (o Outcome) stuck() (lines []string) {
	for _, alike := range lo.PartitionBy(o.Stuck, func(s Stuck) string { return s.Cause }) {
		slices.SortStableFunc(alike, func(a, b Stuck) int { return cmp.Compare(b.Seconds, a.Seconds) })
		for _, s := range lo.Slice(alike, 0, mostListed) {
			lines = append(lines, fmt.Sprintf("[%s] %s, from %s %s: %s", s.Cause, s.Subject, Span(s.At), s.lasting(), s.Reason))
		}
		if more := len(alike) - mostListed; more > 0 {
			lines = append(lines, fmt.Sprintf("[%s] and %d more", alike[0].Cause, more))
		}
	}
	return lines
}

func (s Stuck) lasting() string {
	if s.AtEnd {
		return "to the end"
	}
	return "for " + Span(s.Seconds)
}

func (r Replaced) why() string { return strings.Join(lo.Compact([]string{r.Reason, r.Detail}), ": ") }

// tallied gives " (3 a, 1 b)", with the most frequent first.
func tallied(counts map[string]int) string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	parts := lo.Map(names, func(name string, _ int) string { return fmt.Sprintf("%d %s", counts[name], name) })
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// Span writes seconds as 45s, 10m or 1h5m30s.
func Span(seconds float64) string {
	text := time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(text)
}

// listed keeps a user's text from moving the terminal's cursor.
func listed(heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return fmt.Sprintf("\n%s:\n%s", heading, indent(printable(strings.Join(lines, "\n"))))
}

func columns(rows []string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(rows, "\n"))
	_ = table.Flush() // a Builder cannot fail
	return text.String()
}
