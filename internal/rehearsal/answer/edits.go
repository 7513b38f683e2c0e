package answer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// edit is an action that applied or deleted objects, with the nodes that it moved.
type edit struct {
	Action
	// changed has what it made, changed or deleted: workloads by their names, and other objects as Kind/name.
	changed sets.Set[string]

	drifted, driftedAndWent, went, came int
}

// edits are in order of time.
type edits []*edit

// applyTakes is ample for the objects of one edit.
const applyTakes = time.Minute

func (e Evidence) edits() (all edits) {
	for _, action := range e.Actions {
		if action.Edit {
			all = append(all, &edit{Action: action, changed: sets.New[string]()})
		}
	}
	note := func(at time.Time, object string) {
		if by := all.during(at); by != nil {
			by.changed.Insert(object)
		}
	}
	for _, mark := range e.History.Marks() {
		if mark.Object != "" {
			note(mark.At, mark.Object)
		}
	}
	for _, pool := range e.History.NodePools().ByObject() { // a new object has no mark
		note(pool[0].At, "NodePool/"+pool[0].Object.Name)
	}
	for _, version := range e.Applied {
		note(version.At, version.Name)
	}
	return all
}

// last is the latest edit by a time that changed one of the objects or, if none is named, any edit. It may be nil.
func (all edits) last(by time.Time, objects ...string) *edit {
	found, _, _ := lo.FindLastIndexOf(all, func(e *edit) bool { return !e.At.After(by) && (len(objects) == 0 || e.changed.HasAny(objects...)) })
	return found
}

// during is the edit that was being applied at a time, or nil.
func (all edits) during(at time.Time) *edit {
	if found := all.last(at); found != nil && at.Sub(found.At) < applyTakes {
		return found
	}
	return nil
}

func (e *edit) effect() string {
	return fmt.Sprintf("%s drifted and %d of them went; %d more went, and %d came", report.Count(e.drifted, "node"), e.driftedAndWent, e.went, e.came)
}

// templates names the objects from which a node was made.
func (n *node) templates() []string {
	class := lo.FromPtr(n.Claim().Spec.NodeClassRef)
	return []string{"NodePool/" + n.pool(), class.Kind + "/" + class.Name}
}

// creditDeparture finds the edit for which a node drifted or was deleted. What a fault, expiry or repair took is no edit's.
func (r *reading) creditDeparture(n *node) {
	var drifter *edit
	byFault := r.hit(n, r.End, fault.Drifts) != nil
	if drifted := n.Drifted(); drifted.Happened() && !byFault {
		if drifter = cmp.Or(r.edits.last(drifted.At, n.templates()...), r.edits.last(drifted.At)); drifter != nil {
			drifter.drifted++
		}
	}
	switch deleted := n.Deleted().At; karpv1.DisruptionReason(n.reason) {
	case karpv1.DisruptionReasonDrifted:
		if !byFault { // one that had drifted before any edit may have waited for a budget
			n.movedBy = cmp.Or(drifter, r.edits.last(deleted, n.templates()...))
		}
	case karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonUnderutilized:
		n.movedBy = r.madeSuperfluous(n)
	case poolDeleted, scaledDown:
		n.movedBy = r.edits.last(deleted, n.templates()...)
	case otherwiseDeleted:
		n.movedBy = r.edits.last(deleted, "NodeClaim/"+n.Name, "Node/"+n.NodeName())
	}
	switch {
	case n.movedBy == nil || !n.left():
	case n.movedBy == drifter:
		drifter.driftedAndWent++
	default:
		n.movedBy.went++
	}
}

// madeSuperfluous is the edit after which a node was consolidated, unless a fault or the end of a Job explains that.
func (r *reading) madeSuperfluous(n *node) *edit {
	chosen, causes := n.Deleted().At, n.templates()
	for _, pod := range n.pods {
		if rules.Finished(pod.Last()) {
			return nil
		}
		causes = append(causes, workloadOf(pod.Last()))
	}
	if n.reason == string(karpv1.DisruptionReasonUnderutilized) { // its pods may have found room, or a cheaper pool, anywhere
		causes = append(causes, lo.Map(r.Applied, func(version Applied, _ int) string { return version.Name })...)
		causes = append(causes, lo.Map(r.History.NodePools().Ever(), func(pool *karpv1.NodePool, _ int) string { return "NodePool/" + pool.Name })...)
	}
	by := r.edits.last(chosen, causes...)
	if by == nil || slices.ContainsFunc(r.faults, func(f *fault.Fault) bool {
		return slices.ContainsFunc(f.Status.Hits, func(hit fault.Hit) bool { return hit.Method == "" && hit.At.After(by.At) && hit.At.Time.Before(chosen) })
	}) {
		return nil
	}
	return by
}

// creditArrival goes by a node's first pod, and by what its workload had last lost when that pod was made.
func (r *reading) creditArrival(n *node) {
	by := r.edits.last(n.Created().At, n.templates()...)
	// A pod that was waiting before the edit of the pool got its node by that edit, and so did a node with no pod.
	if len(n.pods) > 0 && (by == nil || n.pods[0][0].At.After(by.At)) {
		first := n.pods[0][0]
		last, _, _ := lo.FindLastIndexOf(r.losses[workloadOf(first.Object)], func(l loss) bool { return l.at.Before(first.At.Add(history.Skew)) })
		by = last.by
	}
	if by != nil && n.Initialized().Happened() && n.Created().At.After(by.At) {
		by.came++
	}
}
