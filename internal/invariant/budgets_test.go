package invariant

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const (
	drifted   = karpv1.DisruptionReasonDrifted
	unhealthy = karpv1.DisruptionReasonUnhealthy
)

func (s *story) budgets(budgets ...karpv1.Budget) {
	s.pool.Spec.Disruption.Budgets = budgets
	s.see(s.pool)
}

func TestWithinBudgets(t *testing.T) {
	// under tells of three nodes.
	under := func(budget karpv1.Budget, tell func(*story, []host)) func(*story) {
		return func(s *story) {
			s.budgets(budget)
			tell(s, s.fleet(3))
		}
	}
	driftAll := func(s *story, hosts []host) { s.choose(drifted, hosts...) }
	one, half := karpv1.Budget{Nodes: "1"}, karpv1.Budget{Nodes: "50%"}
	frozenAt := func(schedule string) karpv1.Budget {
		return karpv1.Budget{Nodes: "0", Schedule: &schedule, Duration: &metav1.Duration{Duration: time.Hour}}
	}
	besideNotReady := func(since time.Duration, reason karpv1.DisruptionReason) func(*story) {
		return under(one, func(s *story, hosts []host) {
			s.report(hosts[0].node, corev1.NodeReady, corev1.ConditionFalse)
			s.wait(since)
			s.choose(reason, hosts[1])
		})
	}
	judgeCases(t, WithinBudgets, []testCase{
		{"one too many at once", "2 other nodes used the budget of pool, which allowed 2", under(half, driftAll)},
		{"a percentage rounds up", "", under(half, func(s *story, hosts []host) { s.choose(drifted, hosts[:2]...) })},
		{"a later replacement does not enlarge the pool", "which allowed 1", under(karpv1.Budget{Nodes: "33%"}, func(s *story, hosts []host) {
			s.choose(drifted, hosts[:2]...)
			s.launch()
		})},
		{"the first is terminating", "", under(one, func(s *story, hosts []host) {
			s.choose(drifted, hosts[0])
			s.terminate(hosts[0])
			s.choose(drifted, hosts[1])
		})},
		{"the first was given up", "", under(one, func(s *story, hosts []host) {
			s.choose(drifted, hosts[:2]...)
			s.choose("", hosts[0])
		})},
		{"a deleted node uses the budget", "1 other nodes", under(one, func(s *story, hosts []host) {
			s.delete(hosts[0].claim)
			s.wait(time.Minute)
			s.choose(drifted, hosts[1])
		})},
		{"deletion needs no budget", "", under(one, func(s *story, hosts []host) {
			s.choose(drifted, hosts[0])
			s.delete(hosts[1].claim)
		})},
		{"a NotReady node uses the budget", "1 other nodes", besideNotReady(time.Minute, drifted)},
		{"but not that of repair", "", besideNotReady(time.Minute, unhealthy)},
		{"nor before Karpenter can know", "", besideNotReady(time.Second, drifted)},
		{"a budget for that reason", "allowed 0", under(karpv1.Budget{Nodes: "0", Reasons: []karpv1.DisruptionReason{drifted}}, driftAll)},
		{"a budget for another reason", "", under(karpv1.Budget{Nodes: "0", Reasons: []karpv1.DisruptionReason{unhealthy}}, driftAll)},
		{"inside a window", "allowed 0", under(frozenAt("30 11 * * *"), driftAll)},
		{"outside a window", "", under(frozenAt("30 10 * * *"), driftAll)},
		{"as a window opens", "", under(frozenAt("1 12 * * *"), driftAll)},
		{"a date that never comes", "", under(frozenAt("0 0 30 2 *"), driftAll)},
		{"just after the budget was lowered", "", under(one, func(s *story, hosts []host) {
			s.budgets(karpv1.Budget{Nodes: "0"})
			s.choose(drifted, hosts[0])
		})},
		{"the raising of the budget is seen late", "", under(one, func(s *story, hosts []host) {
			driftAll(s, hosts)
			s.budgets(karpv1.Budget{Nodes: "3"})
		})},
		{"repair of a node that never initialized", "", under(karpv1.Budget{Nodes: "0"}, func(s *story, hosts []host) {
			delete(hosts[0].node.Labels, karpv1.NodeInitializedLabelKey)
			s.see(hosts[0].node)
			s.choose(unhealthy, hosts[0])
		})},
	})
}
