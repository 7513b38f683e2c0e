package invariant

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// drains judges how pods left Karpenter's nodes.
type drains struct {
	*record
	verdict Verdict

	// admitted has the times at which Karpenter said that it removed each pod.
	admitted map[types.UID][]time.Time
	// rescaling is when pods may have been deleted because the spec changed or deleted their workload.
	rescaling spans
}

func judgeProtections(r *record) Verdict {
	d := drains{record: r, rescaling: onward(r.mark(history.CleanUp).At)}
	events := r.History.Events().FromKarpenter()
	d.admitted = lo.GroupByMap(slices.Concat(events.Saying("Evicted"), events.Saying("Disrupted")),
		func(event history.Change[*corev1.Event]) (types.UID, time.Time) {
			return event.Object.InvolvedObject.UID, event.At
		})
	for _, mark := range slices.Concat(r.marks[history.Edited], r.marks[history.Deleted]) {
		if kind, _, _ := strings.Cut(mark.Object, "/"); !slices.Contains([]string{"Node", "NodeClaim", "NodePool", "Fault"}, kind) {
			d.rescaling = append(d.rescaling, span{mark.At, mark.At.Add(r.lead)})
		}
	}
	d.rescaling = union(d.rescaling)

	for _, m := range r.machines {
		if len(m.node) == 0 {
			continue
		}
		d.judgeChoices(m)
		d.judgeRemovals(m, r.podsOn[m.providerID])
		d.judgeOrder(m, r.podsOn[m.providerID])
		d.judgeTermination(m, r.podsOn[m.providerID])
	}
	return d.verdict
}

func (d *drains) judgeRemovals(m machine, pods []life[*corev1.Pod]) {
	deadline := m.deadline()
	draining := d.possibly(union(m.node.while(history.Deleting), m.claim.while(rebooting)))
	for _, pod := range pods {
		removal, removed := lo.Find(pod, func(change history.Change[*corev1.Pod]) bool { return change.Gone || history.Deleting(change.Object) })
		at, last := removal.At, pod.last()
		if !removed || rules.Finished(removal.Object) || !at.Add(graceOf(last)+history.Skew).Before(deadline) {
			continue
		}
		admitted := d.admits(last, at)
		evicted := pod.ever(history.Evicted) && (admitted || draining.contain(at))
		deleted := admitted && !pod.ever(targeted) && !d.rescaling.contain(at)
		protected := pod.throughout(span{d.view(at).from, at}, func(pod *corev1.Pod) bool { return rules.Protected(pod, at.Add(history.Skew)) })
		switch {
		case (evicted || deleted) && protected:
			d.verdict.accuse("pod-removed", at, "pod %s was removed from %s, though it was marked do-not-disrupt", last, m)
		case deleted: // Kubernetes itself holds an eviction to a PDB
			for _, pdb := range d.pdbs {
				if pdb.throughout(span{at, at}, func(pdb *policyv1.PodDisruptionBudget) bool { return rules.Selects(pdb, last) }) {
					d.verdict.accuse("pdb-bypassed", at, "pod %s was deleted from %s without an eviction, which bypasses the PDB %s", last, m, pdb.last())
				}
			}
		}
	}
}

// deadline is the earliest that a drain ever saw, which it keeps to.
func (m machine) deadline() time.Time {
	return lo.Earliest(lo.Map(m.claim, func(change history.Change[*karpv1.NodeClaim], _ int) time.Time { return deadlineOf(change.Object) })...)
}

func graceOf(pod *corev1.Pod) time.Duration {
	return time.Duration(lo.FromPtr(pod.Spec.TerminationGracePeriodSeconds)) * time.Second
}

// judgeOrder finds a pod that was evicted before those that may need it had stopped.
func (d *drains) judgeOrder(m machine, pods []life[*corev1.Pod]) {
	began := m.node.since(history.Deleting)
	for _, late := range pods {
		at := late.since(history.Evicted)
		if rules.DrainGroup(late.last()) == 0 || at.Before(began) || !d.admits(late.last(), at) || m.claim.ever(rebooting) {
			continue
		}
		for _, early := range pods {
			// A pod leaves the order when the deadline forces it out, or when it should have stopped long ago.
			pod := early.latest(at)
			overdue := !at.Add(graceOf(pod)+history.Skew).Before(m.deadline()) || history.Deleting(pod) && at.After(pod.DeletionTimestamp.Time)
			awaited := early.ever(rules.AwaitsDrain) && d.knownBy(early.since(bound)).Before(began) && early.while(occupies).contain(at.Add(history.Skew))
			if rules.DrainGroup(pod) < rules.DrainGroup(late.last()) && awaited && !overdue {
				d.verdict.accuse("out-of-order", at, "pod %s was evicted from %s before pod %s had stopped", late.last(), m, pod)
				return
			}
		}
	}
}

// admits reports whether Karpenter said that it was the one to remove a pod at that time.
func (d *drains) admits(pod *corev1.Pod, at time.Time) bool {
	return slices.ContainsFunc(d.admitted[pod.UID], spans{{at.Add(-history.Skew), d.knownBy(at)}}.contain)
}

// judgeTermination holds past the deadline too, since Karpenter then deletes the pods first. It allows nothing for a
// fault of the watch, since Karpenter could ask the API server before it ends an instance.
func (d *drains) judgeTermination(m machine, pods []life[*corev1.Pod]) {
	for _, change := range lo.Subset(m.claim.onsets(terminating), 0, 1) {
		// There is no drain of a Node that never registered, whose instance is lost, or whose finalizer the spec took off.
		at, node := change.At, m.node.last()
		held := m.node.while(finalized)
		cutShort := !held.contain(at.Add(history.Skew)) && (!history.Ready(node) || slices.ContainsFunc(d.edits["Node/"+node.Name], onward(m.node[0].At.Add(-history.Skew)).contain))
		if !claimIs(karpv1.ConditionTypeRegistered)(change.Object) || len(held) == 0 || cutShort {
			continue
		}
		for _, pod := range pods {
			if pod.while(rules.AwaitsDrain).shifted(d.lead, -history.Skew).contain(at) {
				d.verdict.accuse("not-drained", at, "the instance of %s was ended under pod %s, which was never evicted", m, pod.last())
			}
		}
		// The volumes of a pod that is not drained, or that does not stop, are not waited for. It may be other people's.
		if d.Shared || d.OnlyInvariants {
			continue
		}
		keepsVolumes := func(pod life[*corev1.Pod]) bool {
			return hasClaims(pod.last()) && (pod.while(bound).contain(at.Add(-history.Skew)) || !pod.ever(history.Evicted) && pod.while(bound).overlap(d.view(at)))
		}
		if d.surely(d.attached[node.Name]).contain(at) && at.Add(history.Skew).Before(m.deadline()) && !lo.SomeBy(pods, keepsVolumes) {
			d.verdict.accuse("not-detached", at, "the instance of %s was ended while a volume was attached to it", m)
		}
	}
}

// targeted reports whether the eviction API or a part of Kubernetes, such as the taint manager, owned up to removing a pod.
func targeted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget })
}
