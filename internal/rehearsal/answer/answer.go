// Package answer reads from a rehearsal's history what became of the workloads and the nodes.
package answer

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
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
	// Deleted is set if a step deleted it then, so that it wants no pods.
	Deleted bool
}

// Action is something that the scenario did.
type Action struct {
	At time.Time
	// Name is that of a Fault, or else describes the action.
	Name        string
	Fault, Edit bool
	// Step counts the steps of the scenario from 1, and is 0 for --then.
	Step int
	// Missed is set for a deletion that found no object.
	Missed bool
	// Drawn is set if chance chose it among others, so that it may miss.
	Drawn bool
}

// Goals are what the user asks of every workload. Each may be nil.
type Goals struct {
	// MinAvailability is a percentage.
	MinAvailability *float64
	MaxRecovery     *time.Duration
}

// reading is the evidence with its nodes, edits and losses joined.
type reading struct {
	Evidence
	faults []*fault.Fault
	edits  edits
	nodes  []*node
	// byInstance has the nodes by provider ID, and losses those of each workload by its name.
	byInstance map[string]*node
	losses     map[string][]loss
}

func read(e Evidence, workloads []*workload) *reading {
	r := &reading{Evidence: e, faults: e.History.Faults().Ever(), edits: e.edits(), losses: map[string][]loss{}}
	r.readNodes()
	for _, n := range r.nodes {
		r.creditDeparture(n)
	}
	for _, w := range workloads {
		r.losses[w.Name] = r.lossesOf(w)
	}
	for _, n := range r.nodes {
		r.creditArrival(n)
	}
	return r
}

// Of returns what happened, and the reasons for which that is a failure.
func Of(e Evidence, goals Goals) (*report.Outcome, []string) {
	workloads := e.workloads()
	r, watch := read(e, workloads), e.watch(workloads)
	o := &report.Outcome{
		EndedAt: e.since(e.End), Nodes: r.fleet(), Cost: e.cost(), Stuck: watch.stuck(), Converged: len(watch.unsettled()) == 0,
		Invariants: map[string][]string{}, Workloads: []report.Workload{},
	}
	verdicts := invariant.Judge(e.Evidence)
	for _, verdict := range verdicts {
		if len(verdict.Violations) > 0 || verdict.NotJudged == "" {
			o.Invariants[verdict.Name] = append([]string{}, verdict.Violations...)
		}
	}
	failures := lo.Map(invariant.Broken(verdicts, nil), func(broken string, _ int) finding { return finding{what: broken} })

	var all []outage
	for _, w := range workloads {
		o.PodsEvicted, o.PodsLost = o.PodsEvicted+w.PodsEvicted, o.PodsLost+w.PodsLost
		if w.measured() {
			o.Workloads = append(o.Workloads, w.Workload)
		}
		outages := lo.Map(w.outages, func(o report.Outage, _ int) outage { return r.explain(w, o, watch.spells) })
		if failure, failed := e.judge(w); failed {
			failures, o.Converged = append(failures, failure), false
		} else {
			failures = append(failures, goals.missedBy(w, outages)...)
		}
		all = append(all, outages...)
	}
	slices.SortStableFunc(all, func(a, b outage) int { return cmp.Compare(a.At, b.At) })
	o.Outages = lo.Map(all, func(o outage, _ int) report.Outage { return o.Outage })

	steps, missed := r.steps()
	failures = slices.Concat(failures, watch.unsettled(), missed)
	o.Steps, o.Headline = steps, headline(failures, o.Stuck, all)
	return o, lo.Map(failures, func(f finding, _ int) string { return f.String() })
}

// judge passes a workload that ran, and runs again.
func (e Evidence) judge(w *workload) (finding, bool) {
	level, last := lo.LastOrEmpty(w.Levels), w.lastCause
	switch short := lo.LastOrEmpty(w.outages).Seconds; {
	case !w.measured():
		return findingOf(w.neverRan, "%s never ran a pod", w.Name), w.neverRan.Found() && !w.ran()
	case len(w.pods) == 0 && last.Kind == diagnose.Refused && level.Of == 0:
		return findingOf(last, "%s never had a pod", w.Name), true
	case !last.Found() || w.Recovered:
		return finding{}, false
	case !w.everWhole:
		return findingOf(last, "%s never had all its pods, and ended with %d of %d", w.Name, level.Ready, level.Of), true
	default: // nobody waits for a DaemonSet that has no room, since nothing is going to make any
		return findingOf(last, "%s did not converge, and ended with %d of %d pods", w.Name, level.Ready, level.Of),
			last.Kind != diagnose.BarePod && short >= e.StuckAfter.Seconds() || last.Kind == diagnose.NoRoom && short >= lookEvery.Seconds()
	}
}

func (g Goals) missedBy(w *workload, outages []outage) (missed []finding) {
	if worst := lo.MaxBy(outages, worse); g.MinAvailability != nil && worst.Lowest.Percent() < *g.MinAvailability {
		missed = append(missed, worst.finding("%s fell to %s at %s, below --min-availability %g%%", w.Name, worst.Lowest, report.Span(worst.Lowest.At), *g.MinAvailability))
	}
	longest := lo.MaxBy(outages, func(a, b outage) bool { return a.Seconds > b.Seconds })
	switch limit := lo.FromPtr(g.MaxRecovery).Seconds(); {
	case g.MaxRecovery == nil:
	case longest.Seconds > limit:
		missed = append(missed, longest.finding("%s was short of pods for %s, beyond --max-recovery %s", w.Name, report.Span(longest.Seconds), report.Span(limit)))
	case !w.Recovered && w.latest().Kind == "Pod":
		missed = append(missed, longest.finding("%s will never recover, which misses --max-recovery %s", w.Name, report.Span(limit)))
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
