package answer

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

type workload struct {
	report.Workload
	versions []Applied
	pods     history.Changes[*corev1.Pod]
	// everWhole is set if it had all the pods that it wanted at some time, the settling included.
	everWhole bool
	// outages do not have their causes yet.
	outages []report.Outage
	// lastCause is why it was short of pods at the last look, if it was.
	lastCause diagnose.Cause
	// neverRan is why the pods of a workload that is not measured were refused, or waited long for a node.
	neverRan diagnose.Cause
}

func workloadOf(pod *corev1.Pod) string { return pod.Annotations[fleet.WorkloadAnnotation] }

func (w *workload) latest() Applied { return lo.LastOrEmpty(w.versions) }

// measured reports whether it has an availability. A CronJob, which is meant to have no pod most of the time, has none.
func (w *workload) measured() bool { return w.latest().Measured() || w.latest().Kind == "DaemonSet" }

func (w *workload) ran() bool {
	return w.pods.First("", func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }).Happened()
}

func (w *workload) add(now report.Level) {
	w.Levels, w.everWhole = level(w.Levels, now), w.everWhole || now.Of > 0 && now.Ready >= now.Of
}

// levelAt is the zero value before it was applied.
func (w *workload) levelAt(at float64) report.Level {
	after := sort.Search(len(w.Levels), func(i int) bool { return w.Levels[i].At > at })
	return lo.LastOrEmpty(w.Levels[:after])
}

func (e Evidence) workloads() []*workload {
	pods := lo.GroupBy(e.History.Pods(), func(c history.Change[*corev1.Pod]) string { return workloadOf(c.Object) })
	all := lo.Map(lo.PartitionBy(e.Applied, func(a Applied) string { return a.Name }), func(versions []Applied, _ int) *workload {
		w := &workload{Workload: report.Workload{Name: versions[0].Name}, versions: versions, pods: pods[versions[0].Name]}
		if w.latest().Kind == "DaemonSet" { // whose pods go with their nodes, and are not counted as lost
			e.traceDaemonSet(w)
		} else {
			e.trace(w)
			e.countRemovals(w)
		}
		e.measure(w)
		return w
	})
	slices.SortFunc(all, func(a, b *workload) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// trace follows the pods that are Ready, against those that are wanted.
func (e Evidence) trace(w *workload) {
	pods := e.onceAvailable(w)
	ready, succeeded := pods.Counts(history.Serving), sets.New[types.UID]()
	for version, versions, seen := w.versions[0], w.versions, 0; len(versions) > 0 || seen < len(pods); {
		var at time.Time
		if seen == len(pods) || len(versions) > 0 && !versions[0].At.After(pods[seen].At) {
			version, at, versions = versions[0], versions[0].At, versions[1:]
		} else {
			if pod := pods[seen].Object; pod.Status.Phase == corev1.PodSucceeded {
				succeeded.Insert(pod.UID)
			}
			at, seen = pods[seen].At, seen+1
		}
		w.add(report.Level{At: e.since(at), Ready: ready[seen], Of: version.Wants(succeeded.Len())})
	}
}

func (e Evidence) measure(w *workload) {
	w.Recovered = true
	for i, l := range w.Levels {
		if l.Of > 0 && (w.Lowest == nil || lower(l, *w.Lowest)) {
			w.Lowest, w.LowestAvailability = &report.Level{At: l.At, Ready: min(l.Ready, l.Of), Of: l.Of}, new(l.Percent())
		}
		if l.Ready < l.Of && w.Recovered {
			w.outages = append(w.outages, report.Outage{At: l.At, Workload: w.Name, Lowest: l})
		}
		if w.Recovered = l.Ready >= l.Of; !w.Recovered {
			o := &w.outages[len(w.outages)-1]
			o.Seconds, o.AtEnd = lo.NthOr(w.Levels, i+1, report.Level{At: e.since(e.End)}).At-o.At, i == len(w.Levels)-1
			if w.RecoverySeconds = max(w.RecoverySeconds, o.Seconds); lower(l, o.Lowest) {
				o.Lowest = l
			}
		}
	}
}

// lower takes 0 of 2 for lower than 0 of 1.
func lower(a, b report.Level) bool { return a.Percent() < b.Percent() || a.Ready == 0 && a.Of > b.Of }

// countRemovals leaves out the pods that their own controller removed, as in a rollout.
func (e Evidence) countRemovals(w *workload) {
	for _, life := range w.pods.ByObject() {
		removal, last := life.Deleted(""), life.Last()
		if !removal.Happened() { // a kubelet under pressure ends a pod without deleting it
			removal = life.First("", rules.Finished)
		}
		switch {
		case removal.At.Before(e.Start) || last.Spec.NodeName == "" || last.Status.Phase == corev1.PodSucceeded:
		case last.Status.Phase == corev1.PodFailed && last.Status.StartTime == nil: // its kubelet rejected it
		case history.Evicted(last) || last.Status.Reason == "Evicted":
			w.PodsEvicted++
		case removal.Follows(e.History.NodeOfPod(life).Deleted("")) || lo.SomeBy(last.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget }):
			w.PodsLost++
		}
	}
}

// shortfall says why it lacks pods, if it does.
func (w *workload) shortfall(v *diagnose.View, level report.Level, pods []*corev1.Pod) diagnose.Cause {
	version := w.latest()
	if !version.Measured() && len(w.pods) == 0 {
		w.neverRan = v.Refusal(w.madeBy)
		return w.neverRan
	}
	if waiting, found := lo.Find(pods, unschedulable); found && !w.measured() {
		cause := v.Unscheduled(waiting)
		if cause.Kind != diagnose.NewNode && v.Now.Sub(waiting.CreationTimestamp.Time) > lookEvery {
			w.neverRan = cause
		}
		return cause
	}
	if level.Ready >= level.Of || !w.measured() {
		return diagnose.Cause{}
	}
	young, anyYoung := lo.Find(pods, func(pod *corev1.Pod) bool { return w.awaitsMinReady(pod, v.Now) })
	pods = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool {
		return !history.Serving(pod) && pod.Status.Phase != corev1.PodSucceeded
	})
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	if pod, found := lo.Find(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }); found {
		return v.Unscheduled(pod)
	}
	// A Deployment does not wait for the pods that it has deleted, or that have failed.
	waits := version.Kind == "StatefulSet" || version.Kind == "DaemonSet"
	if pod, found := lo.Find(pods, func(pod *corev1.Pod) bool { return waits || history.Staying(pod) && !rules.Finished(pod) }); found {
		return v.Unready(pod)
	}
	switch {
	case anyYoung:
		return diagnose.Because(diagnose.PodStart, "the pod %s is Ready, and waits out its minReadySeconds", young.Name)
	case version.Refusal != "":
		return diagnose.Because(diagnose.Refused, "the API server refuses it: %s", version.Refusal)
	case version.Kind == "Pod":
		return diagnose.Because(diagnose.BarePod, "it was removed, and has no controller to make it again")
	}
	return cmp.Or(v.Refusal(w.madeBy), diagnose.Because(diagnose.Other, "its controller has made no pod for it"))
}

// madeBy reports whether its pods are made by that object: itself, or a ReplicaSet that has its name and a hash.
func (w *workload) madeBy(object corev1.ObjectReference) bool {
	deployment := object.Name[:max(strings.LastIndex(object.Name, "-"), 0)]
	return w.Name == fleet.NameOf(object.Kind, object.Namespace, object.Name) ||
		object.Kind == "ReplicaSet" && w.latest().ObjectName() == fleet.NameOf("Deployment", object.Namespace, deployment)
}
