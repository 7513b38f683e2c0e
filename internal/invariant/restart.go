package invariant

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// lastingGauges follow from the objects alone. The others tell of time, or of the last pass of a loop.
var lastingGauges = []string{
	podState, poolCost, nodeCount, "karpenter_cluster_utilization_percent", "karpenter_nodepools_usage", "karpenter_nodepools_limit",
	nodeSize, nodeOverhead, "karpenter_nodes_total_pod_requests", "karpenter_nodes_total_pod_limits",
	"karpenter_nodes_total_daemon_requests", "karpenter_nodes_total_daemon_limits",
}

// judgeRestarts judges each restart that has an observation just before it, and another Rest after it.
func judgeRestarts(r *record) Verdict {
	verdict := Verdict{unasked: true}
	for _, started := range r.marks[history.ControllerStarted] {
		before, _, watched := lo.FindLastIndexOf(r.Observations, func(o Observation) bool { return !o.At.After(started.At) })
		after, waited := lo.Find(r.Observations, func(o Observation) bool { return !o.At.Before(started.At.Add(Rest)) && !o.At.After(r.end()) })
		if !watched || !waited || started.At.Sub(before.At) > recovery {
			continue
		}
		verdict.unasked = false
		if why := r.notOnlyRestarted(started, span{before.At, after.At}); why != "" {
			verdict.NotJudged = why
			continue
		}
		found := len(verdict.Findings)
		r.judgeMachines(&verdict, span{before.At, after.At})
		if len(verdict.Findings) == found {
			r.judgeGauges(&verdict, before.At, after.At)
			r.judgePodEvents(&verdict, span{before.At, after.At})
		}
	}
	return verdict
}

// notOnlyRestarted says what else than a restart may have changed the cluster during a span.
func (r *record) notOnlyRestarted(started history.Mark, during span) string {
	since := span{during.from.Add(-Rest), during.to}
	settings, _ := r.History.ControllerAt(during.from)
	switch {
	case r.Shared:
		return sharedCluster
	case !r.atRest(during.from):
		return "the cluster was not at rest when Karpenter was restarted"
	case !equality.Semantic.DeepEqual(settings, lo.FromPtr(started.Settings)) || r.changed.overlap(since):
		return "the settings or the objects were edited about the time of the restart"
	case r.faulted(func(fault.Type) bool { return true }).overlap(since) || r.shortages().overlap(since):
		return "a fault was in force, or may have been remembered, at the time of the restart"
	case r.timerEnds(since, settings):
		return "a budget's schedule, an expiry or another timer may have ended about the time of the restart"
	}
	return ""
}

// timerEnds takes a span that begins one Rest before the restart.
func (r *record) timerEnds(during span, settings provider.Settings) bool {
	scheduled := func(pool *karpv1.NodePool) bool {
		return lo.SomeBy(pool.Spec.Disruption.Budgets, func(budget karpv1.Budget) bool { return budget.Schedule != nil })
	}
	ripens := func(m machine) bool {
		claim, exists := m.claim.at(during.from)
		if !exists {
			return false
		}
		expires := claim.Spec.ExpireAfter.Duration != nil && claim.CreationTimestamp.Add(*claim.Spec.ExpireAfter.Duration).Before(during.to.Add(history.Skew))
		sick := lo.SomeBy(m.node.states(during), func(node *corev1.Node) bool { return len(rules.Matches(settings, node)) > 0 })
		// Karpenter validates a decision before it acts, and may not have had the time before the restart.
		ripe := m.claim.while(consolidatable)
		return expires || sick || ripe.overlap(during) && !ripe.shifted(Rest/2, 0).contain(during.from.Add(Rest))
	}
	// Pods also come and go by themselves, as those of a CronJob do. That counts if no machine had changed before.
	quiet := span{during.from, lo.Earliest(append(lo.Map(r.machines, func(m machine, _ int) time.Time { return m.changeIn(during) }), during.to)...)}
	changes := func(pod life[*corev1.Pod]) bool {
		return rules.Protected(pod.last(), during.from) != rules.Protected(pod.last(), during.to) || turns(pod, rules.Finished).overlap(quiet)
	}
	return lo.SomeBy(r.poolsAt(during.from), scheduled) || lo.SomeBy(r.machines, ripens) || lo.SomeBy(r.pods, changes)
}

// changeIn is when a machine first came, went or stopped being in service during a span, or forever.
func (m machine) changeIn(during span) time.Time {
	return lo.FirstOr(turns(m.claim, inService).around(during), span{from: forever}).from
}

// judgeMachines tells only of the first change, from which the others may follow.
func (r *record) judgeMachines(verdict *Verdict, during span) {
	for _, m := range r.machines {
		turned := func(change history.Change[*karpv1.NodeClaim]) bool { return spans{during}.contain(change.At) }
		if change, found := lo.Find(slices.Concat(m.claim.onsets(isDrifted), m.claim.onsets(not(isDrifted))), turned); found {
			verdict.accuse("drift", change.At, "a restart at rest changed whether %s is drifted", m)
			return
		}
	}
	m := lo.MinBy(r.machines, func(a, b machine) bool { return a.changeIn(during).Before(b.changeIn(during)) })
	switch at := m.changeIn(during); {
	case at.Equal(forever):
	case at.Equal(m.claim[0].At):
		verdict.accuse("launched", at, "%s was launched after a restart at rest", m)
	default:
		reason := lo.CoalesceOrEmpty(string(reasonOf(m.claim.latest(at))), "Deleted")
		verdict.accuse("removed/"+reason, at, "%s was taken out of service as %s after a restart at rest", m, reason)
	}
}

// judgePodEvents finds a node whose consolidateAfter began anew, though no pod came or went.
func (r *record) judgePodEvents(verdict *Verdict, during span) {
	for _, m := range r.machines {
		before, existed := m.claim.at(during.from)
		if after := m.claim.latest(during.to); existed && !after.Status.LastPodEventTime.Equal(&before.Status.LastPodEventTime) {
			verdict.accuse("last-pod-event", after.Status.LastPodEventTime.Time, "a restart at rest counted as a pod event on %s", m)
			return
		}
	}
}

// judgeGauges leaves out the series of objects that were gone, since those are for the books to judge.
func (r *record) judgeGauges(verdict *Verdict, before, after time.Time) {
	scrapes := lo.KeyBy(r.scrapes, func(s scrape) time.Time { return s.at })
	if !lo.HasKey(scrapes, before) || !lo.HasKey(scrapes, after) {
		verdict.NotJudged = "Karpenter's metrics could not be read, so only its nodes were compared"
		return
	}
	subjects := r.subjects()
	for _, name := range lastingGauges {
		if name == poolCost && lo.SomeBy(r.poolsAt(before), r.repriced) {
			continue
		}
		values := func(at time.Time) map[string]float64 {
			return lo.FilterSliceToMap(scrapes[at].named[name], func(s series) (string, float64, bool) {
				// The other labels of a node's series need not be steady: two of its own may share a name there.
				identity := lo.PickByKeys(s.labels, []string{"name", "namespace", "node", "node_name", "nodepool", "phase", "resource_type"})
				return labels.Set(identity).String(), s.value, s.subject() == "" || subjects[s.subject()].contain(before)
			})
		}
		was, is := values(before), values(after)
		for _, key := range slices.Sorted(maps.Keys(lo.Assign(was, is))) {
			if math.Abs(was[key]-is[key]) > priceError+1e-9*math.Abs(was[key]) {
				verdict.accuse("gauge/"+name, after, "%s{%s} was %g before a restart at rest, and %g after it", name, key, was[key], is[key])
				break
			}
		}
	}
}
