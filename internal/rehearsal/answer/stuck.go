package answer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// lookEvery is how often the replay asks what is stuck.
const lookEvery = 30 * time.Second

// The causes of being stuck.
const (
	causeBreaker      = "breaker"
	causeBudget       = "budget"
	causePDB          = "PDB"
	causeDoNotDisrupt = "do-not-disrupt"
	causeLimit        = "limit"
	causeVolumeZone   = "volume's zone"
	causeVolume       = "volume"
	causeReplacements = "failing replacements"
	causeNoRepair     = "no repair"
	causeCapacity     = "capacity"
	causeRefused      = "refused"
	causeNoFit        = "unschedulable"
	causeSickNode     = "unhealthy node"
	causeBarePod      = "bare pod"
	causeOther        = "other"
)

// finding is why something makes no progress at one moment.
type finding struct{ cause, reason string }

// causeIn goes by the words of package status, in which the first that matches is the deepest cause.
func causeIn(reason string) string {
	for _, sign := range [][]string{
		{causeBreaker, "the breaker has tripped"},
		{causeNoRepair, "no repair policy matches", "NodeRepair is off"},
		{causePDB, "PodDisruptionBudget"},
		{causeDoNotDisrupt, "has the annotation"},
		{causeBudget, "the budget for", "blocking budget"},
		{causeLimit, "limits"},
		{causeVolume, "volumes are detaching"},
		{causeReplacements, "not launched", "not registered", "starting:", "replacement must be ready", "to launch", "against uninitialized"},
		{causeNoFit, "would schedule"},
	} {
		if lo.SomeBy(sign[1:], func(words string) bool { return strings.Contains(reason, words) }) {
			return sign[0]
		}
	}
	return causeOther
}

// watcher follows what is stuck through a replay.
type watcher struct {
	Evidence
	// open has the spells that went on at the last look, by their subject and cause.
	open   map[[2]string]*report.Stuck
	spells []*report.Stuck
	// unsound has, by NodeClaim, the nodes that did not work at the last look.
	unsound map[string]report.Stuck
	// shortfalls has why each workload was short of pods at the last look.
	shortfalls map[string]finding
}

func (e Evidence) watch(workloads []*workload) (*watcher, error) {
	w, past := &watcher{Evidence: e}, newReplay(e.History, e.Settings)
	for now := e.Start; ; now = lo.Earliest(now.Add(lookEvery), e.End) {
		snapshot, err := past.snapshot(now)
		if err == nil {
			err = w.look(scene{snapshot, past.said, e.VolumeZones}, workloads)
		}
		if err != nil || !now.Before(e.End) {
			return w, err
		}
	}
}

func (w *watcher) look(s scene, workloads []*workload) error {
	now, open, unsound := w.since(s.Now), map[[2]string]*report.Stuck{}, map[string]report.Stuck{}
	note := func(id, subject string, found finding) {
		key := [2]string{id, found.cause}
		if open[key] = w.open[key]; open[key] == nil {
			open[key] = &report.Stuck{At: now, Cause: found.cause}
			w.spells = append(w.spells, open[key])
		}
		open[key].Subject, open[key].Reason, open[key].Seconds = subject, found.reason, now-open[key].At
	}
	holdups, err := s.Holdups()
	for _, holdup := range holdups {
		note(holdup.NodeClaim, "Node "+holdup.Name, s.findingOf(holdup))
		if !holdup.Sound {
			since := lo.ValueOr(w.unsound, holdup.NodeClaim, report.Stuck{At: now}).At
			unsound[holdup.NodeClaim] = report.Stuck{At: since, Seconds: now - since, Subject: holdup.Name, Reason: holdup.Reason}
		}
	}
	w.shortfalls = map[string]finding{}
	for _, workload := range workloads {
		if found := s.shortfall(workload, workload.levelAt(now), holdups); found.reason != "" {
			w.shortfalls[workload.Name] = found
			note(workload.Name, workload.Name, found)
		}
	}
	w.open, w.unsound = open, unsound
	return err
}

// stuck keeps the spells that were long, and those that nothing was about to end.
func (w *watcher) stuck() []report.Stuck {
	for _, spell := range w.open {
		spell.AtEnd = true
	}
	stuck := append(lo.FilterMap(w.spells, func(spell *report.Stuck, _ int) (report.Stuck, bool) {
		final := spell.AtEnd && slices.Contains([]string{causeBudget, causePDB, causeDoNotDisrupt, causeLimit, causeBarePod}, spell.Cause)
		return *spell, spell.Seconds >= w.StuckAfter.Seconds() || final && spell.Seconds >= 2*lookEvery.Seconds()
	}), w.failingLaunches()...)
	slices.SortStableFunc(stuck, func(a, b report.Stuck) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Subject, b.Subject)) })
	return stuck
}

// unsettled gives the reason for each node that had not worked for long at the end.
func (w *watcher) unsettled() map[string]string {
	return lo.FilterSliceToMap(lo.Values(w.unsound), func(s report.Stuck) (string, string, bool) {
		return s.Subject, s.Reason, s.Seconds >= w.StuckAfter.Seconds()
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
				spells = append(spells, report.Stuck{
					At: from, Seconds: e.since(last.Deleted().At) - from, Subject: "NodePool " + poolOf(last), Cause: causeReplacements,
					Reason: fmt.Sprintf("%d launches failed, the last because %s", n,
						cmp.Or(refusals[last.Name].Error, lo.Ternary(last.Registered().Happened(), "its node never initialized", "its node never registered"))),
				})
			}
			machines = machines[n:]
		}
	}
	return spells
}
