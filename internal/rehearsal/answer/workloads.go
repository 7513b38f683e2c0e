package answer

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

type workload struct {
	report.Workload
	versions []Applied
	pods     history.Changes[*corev1.Pod]
	// everWhole is set if it had all the pods that it wanted at some time, the settling included.
	everWhole bool
	// shortSince is when its last shortfall began.
	shortSince float64
}

func (w *workload) latest() Applied { return lo.LastOrEmpty(w.versions) }

// levelAt is the zero value before it was applied.
func (w *workload) levelAt(at float64) report.Level {
	after, _ := slices.BinarySearchFunc(w.Levels, at, func(l report.Level, at float64) int { return lo.Ternary(l.At <= at, -1, 1) })
	return lo.LastOrEmpty(w.Levels[:after])
}

func (e Evidence) workloads() []*workload {
	pods := lo.GroupBy(e.History.Pods(), func(c history.Change[*corev1.Pod]) string { return c.Object.Annotations[fleet.WorkloadAnnotation] })
	doomed := map[string]time.Time{}
	for _, change := range slices.Backward(e.History.Nodes()) {
		if change.Gone || history.Deleting(change.Object) {
			doomed[change.Object.Name] = change.At
		}
	}
	all := lo.Map(lo.PartitionBy(e.Applied, func(a Applied) string { return a.Name }), func(versions []Applied, _ int) *workload {
		w := &workload{Workload: report.Workload{Name: versions[0].Name}, versions: versions, pods: pods[versions[0].Name]}
		e.trace(w)
		e.measure(w)
		if w.latest().Kind != "DaemonSet" { // whose pods go with their nodes, and are not missed
			e.countRemovals(w, doomed)
		}
		return w
	})
	slices.SortFunc(all, func(a, b *workload) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// trace follows the pods that are Ready, against those that are wanted.
func (e Evidence) trace(w *workload) {
	ready, succeeded := sets.New[types.UID](), sets.New[types.UID]()
	versions, pods := w.versions, w.pods
	for version := versions[0]; len(versions)+len(pods) > 0; {
		var at time.Time
		if len(pods) == 0 || len(versions) > 0 && !versions[0].At.After(pods[0].At) {
			version, at, versions = versions[0], versions[0].At, versions[1:]
		} else {
			pod := pods[0].Object
			if ready.Delete(pod.UID); !pods[0].Gone && history.Serving(pod) {
				ready.Insert(pod.UID)
			}
			if pod.Status.Phase == corev1.PodSucceeded {
				succeeded.Insert(pod.UID)
			}
			at, pods = pods[0].At, pods[1:]
		}
		now := report.Level{At: e.since(at), Ready: ready.Len(), Of: version.Wants(succeeded.Len())}
		w.Levels, w.everWhole = level(w.Levels, now), w.everWhole || now.Of > 0 && now.Ready >= now.Of
	}
}

func (e Evidence) measure(w *workload) {
	w.Recovered = true
	for i, l := range w.Levels {
		if l.Of > 0 && (w.Lowest == nil || l.Percent() < w.Lowest.Percent()) {
			w.Lowest, w.LowestAvailability = &report.Level{At: l.At, Ready: min(l.Ready, l.Of), Of: l.Of}, new(l.Percent())
		}
		if w.Recovered {
			w.shortSince = l.At
		}
		if w.Recovered = l.Ready >= l.Of; !w.Recovered {
			until := lo.NthOr(w.Levels, i+1, report.Level{At: e.since(e.End)}).At
			w.RecoverySeconds = max(w.RecoverySeconds, until-w.shortSince)
		}
	}
}

// countRemovals leaves out the pods that their own controller removed, as in a rollout.
func (e Evidence) countRemovals(w *workload, doomed map[string]time.Time) {
	for _, life := range lo.PartitionBy(w.pods, func(c history.Change[*corev1.Pod]) types.UID { return c.Object.UID }) {
		removal, removed := lo.Find(life, func(c history.Change[*corev1.Pod]) bool { return c.Gone || history.Deleting(c.Object) })
		last := life.Last()
		nodeWent, nodeGoes := doomed[last.Spec.NodeName]
		switch {
		case !removed || removal.At.Before(e.Start) || last.Spec.NodeName == "" || last.Status.Phase == corev1.PodSucceeded:
		case history.Evicted(last):
			w.PodsEvicted++
		case nodeGoes && !nodeWent.After(removal.At) || lo.SomeBy(last.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget }):
			w.PodsLost++
		}
	}
}
