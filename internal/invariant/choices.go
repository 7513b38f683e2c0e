package invariant

import (
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// judgeChoices leaves out repair, which overrides every protection.
func (d *drains) judgeChoices(m machine) {
	marked := func(node *corev1.Node) bool { return node.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true" }
	for _, choice := range m.choices() {
		at, reason := choice.At, reasonOf(choice.Object)
		if reason == karpv1.DisruptionReasonUnhealthy {
			continue
		}
		if m.node.throughout(d.view(at), marked) {
			d.verdict.accuse("node-chosen", at, "%s was chosen as %s, though its Node was marked do-not-disrupt", m, reason)
		}
		// A grace period lets drift go ahead, and the drain then waits.
		if reason != karpv1.DisruptionReasonDrifted || choice.Object.Spec.TerminationGracePeriod == nil {
			d.judgeBlockers(m, at, reason)
		}
		if reason != karpv1.DisruptionReasonDrifted {
			d.judgeConsolidation(m, at, reason)
		}
	}
}

func (d *drains) judgeBlockers(m machine, at time.Time, reason karpv1.DisruptionReason) {
	for _, pod := range d.podsOn[m.providerID] {
		protected := pod.while(func(pod *corev1.Pod) bool {
			return occupies(pod) && history.Staying(pod) && rules.Protected(pod, at.Add(history.Skew))
		})
		if d.surely(protected).contain(at) {
			d.verdict.accuse("host-chosen/do-not-disrupt", at, "%s was chosen as %s, though its pod %s was marked do-not-disrupt", m, reason, pod.last())
		} else if d.surely(d.unevictable(pod)).contain(at) {
			d.verdict.accuse("host-chosen/pdb", at, "%s was chosen as %s, though a PDB allowed no eviction of its pod %s", m, reason, pod.last())
		}
	}
}

// unevictable is when PDBs keep a pod from being evicted: one that allows no disruption, or any two.
func (r *record) unevictable(pod life[*corev1.Pod]) spans {
	unready := pod.while(func(pod *corev1.Pod) bool {
		return lo.SomeBy(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionFalse
		})
	})
	var held, covered spans
	for _, pdb := range r.pdbs {
		selects := pdb.while(func(pdb *policyv1.PodDisruptionBudget) bool { return rules.Selects(pdb, pod.last()) })
		if len(selects) == 0 {
			continue
		}
		exhausted := pdb.while(func(pdb *policyv1.PodDisruptionBudget) bool { return pdb.Status.DisruptionsAllowed == 0 })
		lenient := pdb.while(func(pdb *policyv1.PodDisruptionBudget) bool {
			return lo.FromPtr(pdb.Spec.UnhealthyPodEvictionPolicy) == policyv1.AlwaysAllow
		})
		held, covered = union(held, selects.and(covered), selects.and(exhausted).without(lenient.and(unready))), union(covered, selects)
	}
	return held.and(pod.while(rules.AwaitsDrain))
}

// judgeConsolidation holds a consolidation to its pool's policy and to consolidateAfter.
func (d *drains) judgeConsolidation(m machine, at time.Time, reason karpv1.DisruptionReason) {
	// Karpenter notes at most one pod's coming or going in this time, and in whole seconds.
	const podEventGap = 11 * time.Second
	view := d.view(at)
	lastBound := lo.Latest(lo.FilterMap(d.podsOn[m.providerID], func(pod life[*corev1.Pod], _ int) (time.Time, bool) {
		placed := pod.since(bound)
		return placed, !bound(pod[0].Object) && !daemon(pod.last()) && placed.Before(view.from) && !d.cutOff.overlap(span{placed, at})
	})...)
	forbidden := func(pool *karpv1.NodePool) bool {
		policy := pool.Spec.Disruption
		return static(pool) || policy.ConsolidateAfter.Duration == nil ||
			reason == karpv1.DisruptionReasonUnderutilized && policy.ConsolidationPolicy == karpv1.ConsolidationPolicyWhenEmpty
	}
	early := func(pool *karpv1.NodePool) bool {
		return lastBound.Add(lo.FromPtr(pool.Spec.Disruption.ConsolidateAfter.Duration) - podEventGap).After(view.to)
	}
	if pool := d.pools[m.pool]; pool.throughout(view, forbidden) {
		d.verdict.accuse("against-policy/"+string(reason), at, "%s was chosen as %s, which %s does not allow", m, reason, pool.last())
	} else if pool.throughout(view, early) {
		d.verdict.accuse("too-soon/"+string(reason), at, "%s was chosen as %s before consolidateAfter had passed since it got a pod at %s", m, reason, clock(lastBound))
	}
}
