package timeline

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

// Cause is where on the timeline a failure lies.
type Cause struct {
	// At is when a rule was broken, or else when the spec failed.
	At float64 `json:"at"`
	// Objects are those that the failure names. A Node stands for its NodeClaim too.
	Objects []string `json:"objects"`
	// Before is a short account of what led there.
	Before []Item `json:"before"`
}

var (
	objectName = regexp.MustCompile(`[a-z0-9]([-.a-z0-9]*[a-z0-9])?`)
	timeOfDay  = regexp.MustCompile(`\b\d\d:\d\d:\d\d\b`)
)

// MarkFailure marks the objects and the moments that a failure's text names. They are looked for in the text, because
// any matcher may have written it. Broken is the part of it that tells of broken invariants, if there is one.
func (t *Timeline) MarkFailure(text, broken string) {
	cause, before := &Cause{At: t.To, Objects: t.named(text), Before: []Item{}}, t.Items
	if failed, i, found := lo.FindIndexOf(t.Items, func(item Item) bool { return item.Row == FailureRow }); found {
		cause.At, before = failed.At, t.Items[:i+1]
	}
	if moments := t.moments(broken); len(moments) > 0 {
		cause.At = moments[0].At
		before = lo.Filter(t.Items, func(item Item, _ int) bool { return item.At < cause.At+1 }) // the text has whole seconds
	}

	// Of an item that repeats, such as a warning, only the last is told.
	const mostOfAll, mostOfNamed = 8, 5
	told := map[string]bool{}
	for _, item := range slices.Backward(before) {
		if !item.Key || told[item.Title] || len(told) == mostOfAll+mostOfNamed {
			continue
		}
		if len(told) < mostOfAll || item.Row == FaultsRow || slices.Contains(cause.Objects, item.Object) {
			told[item.Title] = true
			cause.Before = append(cause.Before, item)
		}
	}
	slices.Reverse(cause.Before)
	t.Cause = cause
	for _, moment := range t.moments(text) {
		t.add(moment)
	}
	SortByTime(t.Items)
}

func (t *Timeline) named(text string) []string {
	words, objects := lo.Keyify(objectName.FindAllString(text, -1)), []string{}
	for _, item := range slices.Concat(t.Details, t.Items) { // only the details know the NodeClaim of a Node
		if lo.HasKey(words, item.Object) {
			delete(words, item.Object)
			objects = append(objects, item.Object)
			if objectName.FindString(item.Row) == item.Row { // the row of a NodeClaim
				objects = append(objects, item.Row)
			}
		}
	}
	return lo.Uniq(objects)
}

// moments gives an item for each time of day in the text that the timeline has, on the first day that has it.
func (t *Timeline) moments(text string) (items []Item) {
	const day = 24 * time.Hour
	began := t.Start.Add(time.Duration(t.From * float64(time.Second))).UTC().Truncate(time.Second)
	for line := range strings.Lines(text) {
		for _, written := range lo.Uniq(timeOfDay.FindAllString(line, -1)) {
			parsed, err := time.Parse(time.TimeOnly, written)
			at := began.Truncate(day).Add(parsed.Sub(parsed.Truncate(day)))
			if at.Before(began) {
				at = at.Add(day)
			}
			if err == nil && t.since(at) <= t.To {
				items = append(items, Item{At: t.since(at), Row: FailureRow, Title: lo.Ellipsis(line, 300), Trouble: true})
			}
		}
	}
	return items
}
