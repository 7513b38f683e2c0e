package invariant

import (
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

const (
	// Rest is how long nothing must have changed for a cluster to be at rest. Karpenter's slowest loop, which collects
	// NodeClaims without an instance, runs once in that time.
	Rest = 2 * time.Minute
	// Patience is how long a cluster must run on after the last edit or short fault for every judge to have its say.
	// A history that ends sooner is only accused of less.
	Patience = 6 * time.Minute
)

// AtRest reports whether, for all of Rest until a time, no NodeClaim was starting or leaving, nothing was edited, and
// no node or pod came, went or turned Ready.
func AtRest(h *history.History, at time.Time) bool { return newRecord(Evidence{History: h}).atRest(at) }

// StillSince returns when the cluster last did any of that, or the time given if it still does.
func StillSince(h *history.History, at time.Time) time.Time {
	r := newRecord(Evidence{History: h})
	return lo.Earliest(at, lo.LastOrEmpty(union(r.moving, r.changed)).to)
}

func (r *record) atRest(at time.Time) bool {
	return !union(r.moving, r.changed).shifted(0, Rest).contain(at)
}

// turns are the instants at which an object came or went, or at which something about it changed.
func turns[T client.Object, V comparable](l life[T], aspect func(T) V) spans {
	return instants(lo.FilterMap(l, func(change history.Change[T], i int) (time.Time, bool) {
		return change.At, i == 0 || change.Gone || aspect(change.Object) != aspect(l[i-1].Object)
	})...)
}

func instants(times ...time.Time) spans {
	return union(lo.Map(times, func(at time.Time, _ int) span { return span{at, at.Add(time.Nanosecond)} }))
}

// end is when the run was over, and only clean-up was left.
func (r *record) end() time.Time {
	if end := lo.Earliest(r.mark(history.CleanUp).At, r.mark(history.Ended).At); end.Before(forever) {
		return end
	}
	// A history that was cut short tells nothing of the time after it.
	h := r.History
	return lo.Latest(lo.LastOrEmpty(h.NodeClaims()).At, lo.LastOrEmpty(h.Nodes()).At, lo.LastOrEmpty(h.Pods()).At)
}
