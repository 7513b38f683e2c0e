package answer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// loss is a moment at which a workload came to need a pod.
type loss struct {
	at time.Time
	// cause is a word or two, and text a clause.
	cause, text string
	// by is the edit behind it, if there is one.
	by *edit
}

// The causes of a loss, beside the reasons for which a node is deleted.
const (
	lostToEdit        = "edit"
	lostToNodeFailure = "node failure"
)

// lossesOf are in order of time.
func (r *reading) lossesOf(w *workload) (losses []loss) {
	for _, version := range w.versions {
		if by := r.edits.during(version.At); by != nil {
			losses = append(losses, loss{version.At, lostToEdit, "the edit " + by.Name + " changed it", by})
		} else if version.At.After(r.Start) {
			losses = append(losses, loss{version.At, "scaling", "it was scaled to " + report.Count(version.Replicas, "pod"), nil})
		}
	}
	for _, pod := range w.pods.ByObject() {
		for i, change := range pod[1:] {
			if stopped := change.Gone || !history.Serving(change.Object); stopped && history.Serving(pod[i].Object) && change.Object.Status.Phase != corev1.PodSucceeded {
				losses = append(losses, r.whyStopped(pod, change))
			}
		}
	}
	slices.SortStableFunc(losses, func(a, b loss) int { return a.at.Compare(b.at) })
	return losses
}

// whyStopped says why a pod ceased to serve.
func (r *reading) whyStopped(life history.Changes[*corev1.Pod], change history.Change[*corev1.Pod]) loss {
	pod, at, seen := change.Object, change.At, change.At.Add(history.Skew)
	host := r.History.NodeOfPod(life).Until(history.Exactly("", seen)).Last()
	n := r.byInstance[lo.FromPtr(host).Spec.ProviderID]
	target, targeted := lo.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget })
	switch {
	case n != nil && history.ClaimIs(n.ClaimChanges().Until(history.Exactly("", seen)).Last(), karpv1.ConditionTypeRebooting):
		return loss{at, "reboot", fmt.Sprintf("the node %s was rebooted%s", host.Name, r.after(n, seen)), nil}
	case n != nil && n.Deleted().Happened() && n.Deleted().At.Before(seen):
		return loss{at, n.reason, fmt.Sprintf("the node %s was removed (%s)", host.Name, strings.Join(lo.Compact([]string{n.reason, n.detail}), ": ")), n.movedBy}
	case host != nil && !history.Ready(host):
		return loss{at, lostToNodeFailure, fmt.Sprintf("the node %s was not Ready%s", host.Name, r.after(n, seen)), nil}
	case pod.Status.Phase == corev1.PodFailed:
		why := cmp.Or(pod.Status.Message, pod.Status.Reason, "its container ended")
		return loss{at, lostToNodeFailure, fmt.Sprintf("the pod %s failed on %s%s: %s", pod.Name, pod.Spec.NodeName, r.after(n, seen), why), nil}
	case targeted:
		return loss{at, target.Reason, fmt.Sprintf("the pod %s was removed (%s)", pod.Name, cmp.Or(target.Message, target.Reason)), nil}
	case history.Staying(pod) && !change.Gone:
		return loss{at, lostToNodeFailure, fmt.Sprintf("the pod %s ceased to be Ready on %s%s", pod.Name, pod.Spec.NodeName, r.after(n, seen)), nil}
	}
	if by := r.edits.last(at, workloadOf(pod), "Pod/"+pod.Name); by != nil {
		return loss{at, lostToEdit, "the edit " + by.Name + " changed it", by}
	}
	return loss{at, "deletion", fmt.Sprintf("the pod %s was deleted", pod.Name), nil}
}

// after names the fault that had last hit a node, if any had.
func (r *reading) after(n *node, by time.Time) string {
	if f := r.hit(n, by); f != nil {
		return fmt.Sprintf(" after the fault %s (%s)", f.Name, f.Spec.Type)
	}
	return ""
}

// outage is a report.Outage with the kind of its wait.
type outage struct {
	report.Outage
	wait diagnose.Kind
}

// explain gives a time without all pods the losses that took it to its lowest, and what it waited for longest.
func (r *reading) explain(w *workload, o report.Outage, spells []*report.Stuck) outage {
	waits := lo.Filter(spells, func(s *report.Stuck, _ int) bool {
		return s.Subject == w.Name && s.At >= o.At && s.At <= o.At+o.Seconds
	})
	// Each look stands for as long, so that a cause that comes and goes adds up.
	looks := map[string]float64{}
	for _, s := range waits {
		looks[s.Cause] += s.Seconds + lookEvery.Seconds()
	}
	wait := lo.FromPtr(lo.MaxBy(waits, func(a, b *report.Stuck) bool { return looks[a.Cause] > looks[b.Cause] }))

	losses := lo.Filter(r.losses[w.Name], func(l loss, _ int) bool { return r.since(l.at) >= o.At && r.since(l.at) <= o.Lowest.At })
	texts := lo.Map(lo.PartitionBy(losses, func(l loss) string { return l.cause }), func(alike []loss, _ int) string {
		if others := len(lo.UniqBy(alike, func(l loss) string { return l.text })) - 1; others > 0 {
			return fmt.Sprintf("%s, and likewise %d more", alike[0].text, others)
		}
		return alike[0].text
	})
	if len(losses) > 0 {
		o.Cause, o.Reason, o.Wait = losses[0].cause, strings.Join(texts, "; "), wait.Reason
	} else { // it had not got its pods in the first place
		o.Cause, o.Reason = cmp.Or(wait.Cause, string(diagnose.PodStart)), cmp.Or(wait.Reason, "its pods were starting")
	}
	return outage{o, diagnose.Kind(wait.Cause)}
}

// worse orders outages by their depth, and then by their length.
func worse(a, b outage) bool {
	return cmp.Or(cmp.Compare(b.Lowest.Percent(), a.Lowest.Percent()), cmp.Compare(a.Seconds, b.Seconds)) > 0
}
