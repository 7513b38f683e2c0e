package traps

import (
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// weeks is how far ahead to look: a year, since a schedule may name months.
const weeks = 53

// window is a budget, which applies all the time if it has no schedule that works.
type window struct {
	karpv1.Budget
	schedule *rules.Schedule
}

// gaps describes the times that no budget covers, once for all the reasons that have the same.
func gaps(windows []window, reasons []karpv1.DisruptionReason, from time.Time) []string {
	when := lo.SliceToMap(reasons, func(reason karpv1.DisruptionReason) (string, string) {
		return string(reason), uncovered(lo.Filter(windows, func(w window, _ int) bool { return rules.Covers(w.Budget, reason) }), from)
	})
	names := lo.Map(reasons, func(reason karpv1.DisruptionReason, _ int) string { return string(reason) })
	return lo.FilterMap(lo.PartitionBy(names, func(name string) string { return when[name] }), func(alike []string, _ int) (string, bool) {
		return fmt.Sprintf("no budget covers %s %s", strings.Join(alike, " or "), when[alike[0]]), when[alike[0]] != ""
	})
}

// uncovered is empty if the windows cover all time.
func uncovered(windows []window, from time.Time) string {
	if len(windows) == 0 {
		return "at any hour"
	}
	if lo.SomeBy(windows, func(w window) bool { return w.schedule == nil }) {
		return ""
	}
	var open time.Duration
	var first string
	for at, end := from.UTC(), from.AddDate(0, 0, 7*weeks); at.Before(end); {
		coveredUntil, nextOpens := at, end
		for _, w := range windows {
			if opens := w.schedule.Opens(at); opens.After(at) {
				nextOpens = lo.Earliest(nextOpens, opens)
			} else {
				coveredUntil = lo.Latest(coveredUntil, opens.Add(w.schedule.Length))
			}
		}
		if coveredUntil.After(at) {
			at = coveredUntil
			continue
		}
		if first == "" {
			const layout = "Mon 2 Jan 15:04"
			first = fmt.Sprintf("%s to %s UTC", at.Format(layout), nextOpens.UTC().Format(layout))
		}
		open, at = open+nextOpens.Sub(at), nextOpens
	}
	if open == 0 {
		return ""
	}
	return fmt.Sprintf("for %.3g of a week's 168 hours, first from %s", open.Hours()/weeks, first)
}
