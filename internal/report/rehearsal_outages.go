package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Outage is a time for which a workload had fewer Ready pods than it wanted.
type Outage struct {
	At      float64 `json:"at"`
	Seconds float64 `json:"seconds"`
	// AtEnd is set if it was not over when the rehearsal ended.
	AtEnd    bool   `json:"atEnd,omitempty"`
	Workload string `json:"workload"`
	Lowest   Level  `json:"lowest"`
	// Cause is a word or two for what began it, such as "Drifted" or "node failure", and Reason a sentence.
	Cause  string `json:"cause"`
	Reason string `json:"reason"`
	// Wait is what its pods then waited for longest. A brief outage may have none.
	Wait string `json:"wait,omitempty"`
}

// Why tells what began it, and what kept it going.
func (o Outage) Why() string { return strings.Join(lo.Compact([]string{o.Reason, o.Wait}), "; then ") }

func (o Outage) lasting() string { return Stuck{Seconds: o.Seconds, AtEnd: o.AtEnd}.lasting() }

// outages gives the worst of each workload and cause, the worst first.
func (o Outcome) outages() []string {
	const most = 10
	sorted := slices.SortedStableFunc(slices.Values(o.Outages), func(a, b Outage) int {
		return cmp.Or(cmp.Compare(a.Lowest.Percent(), b.Lowest.Percent()), cmp.Compare(b.Seconds, a.Seconds))
	})
	worst := lo.Slice(lo.UniqBy(sorted, func(o Outage) [2]string { return [2]string{o.Workload, o.Cause} }), 0, most)
	lines := lo.Map(worst, func(o Outage, _ int) string {
		return fmt.Sprintf("%s, from %s %s, down to %s: %s", o.Workload, Span(o.At), o.lasting(), o.Lowest, o.Why())
	})
	if more := len(sorted) - len(worst); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, which are in %s", more, HTMLFile))
	}
	return lines
}

// Headline says in a sentence what the user of a rehearsal must act on. It is empty for a report from before there were any.
func (r Report) Headline() string {
	switch outcome := lo.FromPtr(r.Rehearsal.Outcome); {
	case r.Error != "":
		return "The rehearsal could not go on, so it has no verdict."
	case r.Interrupted:
		return "The rehearsal was interrupted, so it has no verdict."
	case outcome.Headline != "" && len(r.Rehearsal.Warnings) > 0:
		return fmt.Sprintf("%s Mind the %s too.", outcome.Headline, Count(len(r.Rehearsal.Warnings), "warning"))
	default:
		return outcome.Headline
	}
}

// rehearsalMarkdown puts all but the headline in code blocks, where nothing is markup.
func (r Report) rehearsalMarkdown() string {
	const longest = 200_000 // of GitHub's limit of 1 MiB
	return fmt.Sprintf("## Sawhorse's rehearsal of %s: %s\n\n%s\n\n%s<details><summary>Settings, substitutions and warnings</summary>\n\n%s</details>\n",
		EscapeMarkdown(r.Rehearsal.Scenario), r.Result, EscapeMarkdown(r.Headline()),
		codeBlock(lo.Ellipsis(r.rehearsalDetails()+listed("Warnings", r.Rehearsal.Warnings), longest)), codeBlock(lo.Ellipsis(r.Rehearsal.Heading(), longest)))
}
