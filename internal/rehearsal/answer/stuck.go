package answer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// lookEvery is how often the replay asks what is stuck.
const lookEvery = 30 * time.Second

// watcher follows what is stuck through a replay.
type watcher struct {
	Evidence
	// open has the spells that went on at the last look, by their subject and cause.
	open   map[[2]string]*report.Stuck
	spells []*report.Stuck
	// unsound has, by NodeClaim, the nodes that did not work at the last look.
	unsound map[string]report.Stuck
}

func (e Evidence) watch(workloads []*workload) *watcher {
	w, snapshotAt := &watcher{Evidence: e}, diagnose.Replay(e.History)
	for now := e.Start; ; now = lo.Earliest(now.Add(lookEvery), e.End) {
		snapshot := snapshotAt(now)
		snapshot.VolumeZones = e.VolumeZones
		if w.look(snapshot.View(), workloads); !now.Before(e.End) {
			return w
		}
	}
}

func (w *watcher) look(v *diagnose.View, workloads []*workload) {
	now, open, unsound := w.since(v.Now), map[[2]string]*report.Stuck{}, map[string]report.Stuck{}
	if v.Down { // a restart does not cut in two what is stuck both before and after it
		maps.Copy(open, w.open)
	}
	note := func(id, subject string, cause diagnose.Cause) {
		key := [2]string{id, string(cause.Kind)}
		if open[key] = w.open[key]; open[key] == nil {
			open[key] = &report.Stuck{At: now, Cause: string(cause.Kind)}
			w.spells = append(w.spells, open[key])
		}
		open[key].Subject, open[key].Reason, open[key].Seconds = subject, cause.Text, now-open[key].At
	}
	for _, holdup := range v.Holdups() {
		note(holdup.NodeClaim, "Node "+holdup.Name, holdup.Cause)
		if !holdup.Sound {
			since := lo.ValueOr(w.unsound, holdup.NodeClaim, report.Stuck{At: now}).At
			unsound[holdup.NodeClaim] = report.Stuck{At: since, Seconds: now - since, Subject: holdup.Name, Cause: string(holdup.Kind), Reason: holdup.Text}
		}
	}
	pods := lo.GroupBy(v.Pods, workloadOf)
	for _, workload := range workloads {
		if workload.lastCause = workload.shortfall(v, workload.levelAt(now), pods[workload.Name]); workload.lastCause.Found() {
			note(workload.Name, workload.Name, workload.lastCause)
		}
	}
	w.open, w.unsound = open, unsound
}

// stuck keeps the spells that were long, and those that nothing was about to end.
func (w *watcher) stuck() []report.Stuck {
	for _, spell := range w.open {
		spell.AtEnd = true
	}
	lasting := []diagnose.Kind{diagnose.Budget, diagnose.PDB, diagnose.DoNotDisrupt, diagnose.DoNotRepair, diagnose.Limit, diagnose.BarePod, diagnose.NoRoom}
	stuck := append(lo.FilterMap(w.spells, func(spell *report.Stuck, _ int) (report.Stuck, bool) {
		final := spell.AtEnd && slices.Contains(lasting, diagnose.Kind(spell.Cause))
		stuck := *spell
		if stuck.Cause == string(diagnose.NewNode) { // for so long, it has not been the same one
			stuck.Cause = string(diagnose.FailingReplacements)
		}
		return stuck, spell.Seconds >= w.StuckAfter.Seconds() || final && spell.Seconds >= 2*lookEvery.Seconds()
	}), w.failingLaunches()...)
	slices.SortStableFunc(stuck, func(a, b report.Stuck) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Subject, b.Subject)) })
	return stuck
}

// unsettled tells of each node that had not worked for long at the end.
func (w *watcher) unsettled() []finding {
	unsound := slices.SortedFunc(maps.Values(w.unsound), func(a, b report.Stuck) int { return cmp.Compare(a.Subject, b.Subject) })
	return lo.FilterMap(unsound, func(s report.Stuck, _ int) (finding, bool) {
		return findingOf(diagnose.Cause{Kind: diagnose.Kind(s.Cause), Text: s.Reason}, "Node %s did not converge", s.Subject), s.Seconds >= w.StuckAfter.Seconds()
	})
}

// failingLaunches finds the times at which a pool gave up one NodeClaim after another. None of them lives long
// enough to be seen as stuck itself.
func (e Evidence) failingLaunches() (spells []report.Stuck) {
	const least, apart = 3, 20 * time.Minute
	refusals := lo.KeyBy(e.History.Calls(fault.Create), func(call provider.Call) string { return call.NodeClaim })
	failed := lo.Filter(e.History.Machines(), func(m history.Machine, _ int) bool {
		return !m.Deleted().At.Before(e.Start) && !m.Initialized().Happened()
	})
	poolOf := func(m history.Machine) string { return m.Claim().Labels[karpv1.NodePoolLabelKey] }
	for _, machines := range lo.PartitionBy(failed, poolOf) {
		for len(machines) > 0 {
			n := 1
			for n < len(machines) && machines[n].Created().At.Sub(machines[n-1].Created().At) < apart {
				n++
			}
			if from, last := max(e.since(machines[0].Created().At), 0), machines[n-1]; n >= least {
				step := "registered"
				if last.Registered().Happened() {
					step = "initialized"
				}
				spells = append(spells, report.Stuck{
					At: from, Seconds: e.since(last.Deleted().At) - from, Subject: "NodePool " + poolOf(last), Cause: string(diagnose.FailingReplacements),
					Reason: fmt.Sprintf("%d launches failed, the last because %s", n, cmp.Or(refusals[last.Name].Error, "its node never "+step)),
				})
			}
			machines = machines[n:]
		}
	}
	return spells
}
