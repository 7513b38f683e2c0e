package invariant

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

func consolidating(policy karpv1.ConsolidationPolicy, after time.Duration) func(*karpv1.NodePool) {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Disruption.ConsolidationPolicy, pool.Spec.Disruption.ConsolidateAfter.Duration = policy, &after
	}
}

func TestNoNodeLingers(t *testing.T) {
	type step = func(*story, host)
	// staying does things to a node, which then has a condition for seven minutes.
	staying := func(condition string, steps ...step) func(*story) {
		return func(s *story) {
			s.open(consolidating(karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized, time.Second))
			h := s.node("zone", "a")
			for _, do := range steps {
				do(s, h)
			}
			s.set(h, condition, condition)
			s.wait(7 * time.Minute)
		}
	}
	const ripe, stale = karpv1.ConditionTypeConsolidatable, karpv1.ConditionTypeDrifted
	busy := func(edits ...func(*corev1.Pod)) step {
		return func(s *story, h host) { s.bind(s.pending("web", edits...), h) }
	}
	marked := func(pod *corev1.Pod) { pod.Annotations[karpv1.DoNotDisruptAnnotationKey] = "true" }
	// neighbour has a pod that must stay, and the rest of its two CPUs to spare.
	neighbour := func(cpu string) step {
		return func(s *story, _ host) {
			other := s.node("zone", "b")
			s.bind(s.pending("db", marked, requesting(cpu)), other)
			s.set(other, ripe, ripe)
		}
	}
	frozen := func(s *story, _ host) { s.budgets(karpv1.Budget{Nodes: "0"}) }
	judgeCases(t, NothingIsStuck, []testCase{
		{"an empty node", "empty", staying(ripe)},
		{"an empty node under a budget of 0", "", staying(ripe, frozen)},
		{"a busy node", "", staying(ripe, busy())},
		{"a pod that fits on another node", "underused", staying(ripe, busy(), neighbour("1"))},
		{"one that is too large for it", "", staying(ripe, busy(), neighbour("1500m"))},
		{"one that cannot go to its zone", "", staying(ripe, busy(selecting("zone", "a")), neighbour("1"))},
		{"one whose pool only removes empty nodes", "", staying(ripe, busy(), neighbour("1"), func(s *story, _ host) {
			s.open(consolidating(karpv1.ConsolidationPolicyWhenEmpty, time.Second))
		})},
		{"a drifted node", "drifted/", staying(stale, busy())},
		{"a drifted node under a budget of 0", "", staying(stale, busy(), frozen)},
		{"a drifted node with a marked pod", "", staying(stale, busy(marked))},
		{"a drifted node whose pod can go nowhere", "", staying(stale, busy(selecting("zone", "z")))},
	})
}
