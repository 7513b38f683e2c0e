// Package answer reads from a rehearsal's history what became of the workloads and the nodes.
package answer

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
	"github.com/karpenter-sawhorse/sawhorse/internal/invariant"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// Evidence is all that is known of a rehearsal.
type Evidence struct {
	invariant.Evidence
	// The scenario ran from Start to Lifted, and the cluster had until End to converge.
	Start, Lifted, End time.Time
	// Applied has every version of each workload, and Actions the scenario's steps, in order of time.
	Applied []Applied
	Actions []Action
	// VolumeZones has the zone of each claim that is bound to one, by its namespace and name.
	VolumeZones map[string]string
	// Prices says where they come from. It is empty if generic types were used.
	Prices string
	// StuckAfter is how long something may take before it counts as stuck.
	StuckAfter time.Duration
}

// Applied is a version of a workload.
type Applied struct {
	At time.Time
	*fleet.Workload
	// Refusal is the API server's, of a bare pod.
	Refusal string
}

// Action is something that the scenario did.
type Action struct {
	At time.Time
	// Name is that of a Fault, or else describes the action.
	Name        string
	Fault, Edit bool
	// Drawn is set if chance chose it among others, so that it may miss.
	Drawn bool
}

// Goals are what the user asks of every workload. Each may be nil.
type Goals struct {
	// MinAvailability is a percentage.
	MinAvailability *float64
	MaxRecovery     *time.Duration
}

// Of returns what happened, and the reasons for which that is a failure.
func Of(e Evidence, goals Goals) (*report.Outcome, []string) {
	o := &report.Outcome{EndedAt: e.since(e.End), Invariants: map[string][]string{}, Workloads: []report.Workload{}}
	verdicts := invariant.Judge(e.Evidence)
	for _, verdict := range verdicts {
		if len(verdict.Violations) > 0 || verdict.NotJudged == "" {
			o.Invariants[verdict.Name] = append([]string{}, verdict.Violations...)
		}
	}
	failures, workloads := invariant.Broken(verdicts, nil), e.workloads()
	watch := e.watch(workloads)
	o.Nodes, o.Cost, o.Steps, o.Stuck, o.Converged = e.nodes(), e.cost(), e.steps(), watch.stuck(), len(watch.unsettled()) == 0
	for _, w := range workloads {
		o.PodsEvicted, o.PodsLost = o.PodsEvicted+w.PodsEvicted, o.PodsLost+w.PodsLost
		if w.latest().Measured() {
			o.Workloads = append(o.Workloads, w.Workload)
		}
		if failure := e.judge(w); failure != "" {
			failures, o.Converged = append(failures, failure), false
		} else {
			failures = append(failures, goals.missedBy(w.Workload)...)
		}
	}
	return o, append(failures, watch.unsettled()...)
}

// judge is empty for a workload that ran, and runs again.
func (e Evidence) judge(w *workload) string {
	switch level, last := lo.LastOrEmpty(w.Levels), w.lastCause; {
	case !last.Found() || w.Recovered && w.latest().Measured():
		return ""
	case !w.latest().Measured():
		return fmt.Sprintf("%s never had a pod: %s", w.Name, last.Text)
	case !w.everWhole:
		return fmt.Sprintf("%s never had all its pods, and ended with %d of %d: %s", w.Name, level.Ready, level.Of, last.Text)
	case last.Kind != diagnose.BarePod && e.since(e.End)-w.shortSince >= e.StuckAfter.Seconds():
		return fmt.Sprintf("%s did not converge, and ended with %d of %d pods: %s", w.Name, level.Ready, level.Of, last.Text)
	}
	return ""
}

func (g Goals) missedBy(w report.Workload) (missed []string) {
	if g.MinAvailability != nil && w.Lowest != nil && w.Lowest.Percent() < *g.MinAvailability {
		missed = append(missed, fmt.Sprintf("%s fell to %s at %s, below --min-availability %g%%", w.Name, w.Lowest, report.Span(w.Lowest.At), *g.MinAvailability))
	}
	switch limit := lo.FromPtr(g.MaxRecovery).Seconds(); {
	case g.MaxRecovery == nil:
	case w.RecoverySeconds > limit:
		missed = append(missed, fmt.Sprintf("%s was short of pods for %s, beyond --max-recovery %s", w.Name, report.Span(w.RecoverySeconds), report.Span(limit)))
	case !w.Recovered && strings.HasPrefix(w.Name, "Pod "):
		missed = append(missed, fmt.Sprintf("%s will never recover, which misses --max-recovery %s", w.Name, report.Span(limit)))
	}
	return missed
}

// since is in seconds from the start of the scenario, and negative before that.
func (e Evidence) since(at time.Time) float64 { return math.Round(at.Sub(e.Start).Seconds()*10) / 10 }

// level adds a level to others, of which only the last from before the start is kept.
func level(levels []report.Level, next report.Level) []report.Level {
	next.At = max(next.At, 0)
	last, begun := lo.Last(levels)
	switch {
	case begun && last.Ready == next.Ready && last.Of == next.Of:
		return levels
	case begun && next.At == 0:
		return []report.Level{next}
	}
	return append(levels, next)
}
