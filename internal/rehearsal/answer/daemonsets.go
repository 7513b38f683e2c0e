package answer

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// place is what a DaemonSet has on one Node.
type place struct {
	// working is set while the Node is Ready and not being deleted.
	working bool
	// due is set once a pod has had its chance to start since then. Or else every launch would be an outage.
	due bool
	// failed is set once a pod has failed there. The moment between it and its successor does not end the outage.
	failed bool
	pods   map[types.UID]*corev1.Pod
}

// count is 1 of 1 for a Node that is served, 0 of 1 for one that should be, and else 0 of 0.
func (p *place) count() (ready, wanted int) {
	pods := lo.Values(p.pods)
	serving := slices.ContainsFunc(pods, history.Serving)
	p.due = p.working && (p.due || serving || slices.ContainsFunc(pods, unschedulable))
	p.failed = !serving && (p.failed || slices.ContainsFunc(pods, rules.Finished))
	switch {
	case !p.due || len(pods) == 0 && !p.failed:
		return 0, 0
	case serving:
		return 1, 1
	}
	return 0, 1
}

func unschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse
	})
}

// traceDaemonSet follows the working Nodes on which a DaemonSet's pod is Ready, against those for which it has one.
func (e Evidence) traceDaemonSet(w *workload) {
	type change struct {
		at    time.Time
		node  string
		apply func(*place)
	}
	var changes []change
	for _, node := range e.History.Nodes().ByObject() {
		var worked bool
		var since time.Time
		for _, c := range node {
			if working := !c.Gone && history.Staying(c.Object) && history.Ready(c.Object); working != worked {
				if worked = working; working {
					since = c.At
				} else { // its pods, which come from another watch, must not seem to fail before it
					since = lo.Latest(since, c.At.Add(-history.Skew))
				}
				changes = append(changes, change{since, c.Object.Name, func(p *place) { p.working = working }})
			}
		}
	}
	for _, pod := range w.pods.ByObject() {
		uid, node := pod.Last().UID, diagnose.DaemonNode(pod.Last())
		for _, c := range pod {
			changes = append(changes, change{c.At, node, func(p *place) {
				if p.pods[uid] = c.Object; c.Gone {
					delete(p.pods, uid)
				}
			}})
		}
		if overdue := pod[0].At.Add(e.StuckAfter); overdue.Before(e.End) {
			changes = append(changes, change{overdue, node, func(p *place) { p.due = p.due || p.pods[uid] != nil }})
		}
	}
	slices.SortStableFunc(changes, func(a, b change) int { return a.at.Compare(b.at) })

	places, now := map[string]*place{}, report.Level{At: e.since(w.versions[0].At)}
	w.add(now)
	for _, c := range changes {
		if places[c.node] == nil {
			places[c.node] = &place{pods: map[types.UID]*corev1.Pod{}}
		}
		wasReady, wasWanted := places[c.node].count()
		c.apply(places[c.node])
		ready, wanted := places[c.node].count()
		now = report.Level{At: e.since(c.at), Ready: now.Ready + ready - wasReady, Of: now.Of + wanted - wasWanted}
		if version, _, _ := lo.FindLastIndexOf(w.versions, func(v Applied) bool { return !v.At.After(c.at.Add(history.Skew)) }); version.Deleted {
			w.add(report.Level{At: now.At})
		} else {
			w.add(now)
		}
	}
}
