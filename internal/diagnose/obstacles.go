package diagnose

import (
	"errors"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

var noPool = Cause{Other, "it has no NodePool"}

// commonObstacles stand in the way of every kind of disruption.
func (v *View) commonObstacles(m machine, reason karpv1.DisruptionReason) Cause {
	if m.pool == nil {
		return noPool
	}
	pending, found := lo.Find(v.machines, func(m machine) bool { return m.claim != nil && m.claim.Status.ProviderID == "" })
	return all(v.budget(m, reason).when(m.is(karpv1.ConditionTypeInitialized)), // any other node is outside the budget
		Because(FailingReplacements, "all disruption waits for the NodeClaim %s to launch", lo.FromPtr(pending.claim).Name).when(found))
}

func (v *View) budget(m machine, reason karpv1.DisruptionReason) Cause {
	// Karpenter takes a faulty budget in ways that it does not promise. docs/findings.md has them.
	var budgets []karpv1.Budget
	for _, budget := range m.pool.Spec.Disruption.Budgets {
		if _, err := rules.ScheduleOf(budget); errors.Is(err, rules.ErrNeverFires) {
			budget.Schedule = nil
		} else if err != nil {
			return Because(Budget, "the budget for %s is 0, since the schedule %q cannot be parsed", reason, *budget.Schedule)
		}
		if budget.Reasons == nil || len(budget.Reasons) > 0 {
			budgets = append(budgets, budget)
		}
	}
	counted := lo.Filter(v.machines, func(peer machine, _ int) bool {
		return peer.pool == m.pool && !peer.is(karpv1.ConditionTypeInstanceTerminating) &&
			(peer.is(karpv1.ConditionTypeInitialized) || peer.is(karpv1.ConditionTypeRebooting))
	})
	used := lo.CountBy(counted, func(peer machine) bool {
		return history.Deleting(peer.claim) || peer.is(karpv1.ConditionTypeDisruptionReason) || peer.is(karpv1.ConditionTypeRebooting) ||
			!peer.ready() && reason != karpv1.DisruptionReasonUnhealthy
	})
	allowed, users := rules.Allowed(budgets, reason, int64(len(counted)), v.Now), "are being disrupted"
	if allowed == 0 {
		return Because(Budget, "the budget for %s is 0", reason)
	}
	if reason != karpv1.DisruptionReasonUnhealthy {
		users += " or are not Ready"
	}
	return Because(Budget, "the budget for %s is %d, and used up by nodes that %s", reason, allowed, users).when(int64(used) >= allowed)
}

func (v *View) breaker(m machine) Cause {
	pool := m.label(karpv1.NodePoolLabelKey)
	peers := lo.Filter(v.Nodes, func(node *corev1.Node, _ int) bool { return pool == "" || node.Labels[karpv1.NodePoolLabelKey] == pool })
	unhealthy := lo.CountBy(peers, func(node *corev1.Node) bool { return len(rules.Matches(v.Settings, node)) > 0 })
	most := rules.MostUnhealthy(int64(len(peers)))
	return Because(Breaker, "the breaker has tripped, with %d of %d nodes unhealthy where it allows %d", unhealthy, len(peers), most).when(int64(unhealthy) > most)
}

func annotated(m machine, annotation string, kind Kind) Cause {
	return Cause{kind, "it has the annotation " + annotation}.when(m.node.Annotations[annotation] == "true")
}

// unbounded is the obstacle of pods that only a bound on the drain overrides.
func (v *View) unbounded(m machine) Cause {
	return v.podBlocker(m).within("%s, and no terminationGracePeriod bounds the drain").when(m.claim.Spec.TerminationGracePeriod == nil)
}

func (v *View) podBlocker(m machine) Cause {
	if pod, found := lo.Find(m.pods, func(pod *corev1.Pod) bool { return podutil.IsActive(pod) && rules.Protected(pod, v.Now) }); found {
		return Because(DoNotDisrupt, "the pod %s/%s has the annotation %s", pod.Namespace, pod.Name, karpv1.DoNotDisruptAnnotationKey)
	}
	for _, pod := range m.pods {
		pdbs := lo.Filter(v.PDBs, func(pdb *policyv1.PodDisruptionBudget, _ int) bool {
			return rules.AwaitsDrain(pod) && rules.Selects(pdb, pod)
		})
		switch names := lo.Map(pdbs, func(pdb *policyv1.PodDisruptionBudget, _ int) string { return pdb.Namespace + "/" + pdb.Name }); {
		case len(pdbs) > 1:
			return Because(PDB, "one of its pods is under several PodDisruptionBudgets, %v", names)
		case len(pdbs) == 0 || pdbs[0].Status.DisruptionsAllowed > 0:
		case history.Serving(pod) || lo.FromPtr(pdbs[0].Spec.UnhealthyPodEvictionPolicy) != policyv1.AlwaysAllow:
			return Because(PDB, "the PodDisruptionBudget %s allows no eviction", names[0])
		}
	}
	return Cause{}
}
