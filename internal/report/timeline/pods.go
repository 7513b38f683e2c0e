package timeline

import (
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// countPods draws how many pods are Ready, and marks each time that all are Ready again after some were not.
func (t *Timeline) countPods(changes history.Changes[*corev1.Pod]) {
	var levels []report.Level
	ready, all := sets.New[types.UID](), sets.New[types.UID]()
	dipped := false
	for _, change := range changes {
		pod, at := change.Object, t.since(change.At)
		tell := func(what string) {
			t.add(Item{At: at, Row: PodsRow, Title: "Pod " + pod.Name + " " + what, Object: pod.Name, Key: true})
		}
		if change.Gone || !history.Staying(pod) {
			all.Delete(pod.UID)
		} else if !all.Has(pod.UID) {
			all.Insert(pod.UID)
			tell("appeared")
		}
		switch serving := !change.Gone && history.Serving(pod); {
		case serving && !ready.Has(pod.UID):
			ready.Insert(pod.UID)
			tell("is Ready")
			if dipped && len(ready) == len(all) {
				dipped = false
				t.add(Item{At: at, Row: RecoveryRow, Title: fmt.Sprintf("All pods are Ready again (%d)", len(all)), Key: true})
			}
		case !serving && ready.Has(pod.UID):
			ready.Delete(pod.UID)
			tell("is no longer Ready")
			dipped = true
		}
		if last := lo.LastOrEmpty(levels); last.Ready != len(ready) || last.Of != len(all) {
			levels = append(levels, report.Level{At: at, Ready: len(ready), Of: len(all)})
		}
	}
	if len(levels) > 0 {
		t.Graphs = append(t.Graphs, Graph{"Pods Ready", levels})
	}
}
