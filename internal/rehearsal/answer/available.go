package answer

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// onceAvailable returns the changes of a workload's pods as if each had turned Ready only after its minReadySeconds,
// which is when Kubernetes counts it as available.
func (e Evidence) onceAvailable(w *workload) (changes history.Changes[*corev1.Pod]) {
	version := w.latest()
	if version.MinReady == 0 {
		return w.pods
	}
	for _, life := range w.pods.ByObject() {
		for i, change := range life {
			if !change.Gone && history.Serving(change.Object) {
				change.At = lo.Latest(change.At, version.AvailableAt(change.Object))
			}
			if next := lo.NthOr(life, i+1, history.Change[*corev1.Pod]{At: e.End}); !change.At.After(next.At) {
				changes = append(changes, change)
			}
		}
	}
	slices.SortStableFunc(changes, func(a, b history.Change[*corev1.Pod]) int { return a.At.Compare(b.At) })
	return changes
}

// awaitsMinReady reports whether a pod is Ready, and not yet available.
func (w *workload) awaitsMinReady(pod *corev1.Pod, now time.Time) bool {
	return history.Serving(pod) && w.latest().AvailableAt(pod).After(now)
}
