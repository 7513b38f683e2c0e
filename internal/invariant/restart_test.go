package invariant

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

func TestRestartChangesNothing(t *testing.T) {
	restarted := func(after string, then func(*story, host)) func(*story) {
		return func(s *story) {
			h := s.node()
			s.bind(s.pending("web"), h)
			s.wait(2 * Rest)
			s.restart(rightMetrics, after, func() { then(s, h) })
		}
	}
	nothing := func(*story, host) {}
	judgeCases(t, RestartChangesNothing, []testCase{
		{"no change", "", restarted(rightMetrics, nothing)},
		{"a gauge of time", "", restarted(rightMetrics+`karpenter_nodes_current_lifetime_seconds{node_name="node-of-claim-0"} 9`, nothing)},
		{"another label on a node's series", "", restarted(strings.Replace(rightMetrics, `"cpu"}`, `"cpu",size="2"}`, 1), nothing)},
		{"another cost", "gauge/karpenter_nodepools_cost_total", restarted(strings.Replace(rightMetrics, "0.5", "1", 1), nothing)},
		{"another cost after an edit of the NodeClass", "", func(s *story) {
			s.edit(classOf(s.pool))
			restarted(strings.Replace(rightMetrics, "0.5", "1", 1), nothing)(s)
		}},
		{"a launch", "launched", restarted(rightMetrics, func(s *story, _ host) { s.node() })},
		{"a removal", "removed/Underutilized", restarted(rightMetrics, func(s *story, h host) { s.retire(h, karpv1.DisruptionReasonUnderutilized) })},
		{"a new wait for consolidation", "last-pod-event", restarted(rightMetrics, func(s *story, h host) {
			h.claim.Status.LastPodEventTime.Time = s.now
			s.see(h.claim)
		})},
		{"drift", "restart-changes-nothing/drift", restarted(rightMetrics, func(s *story, h host) { s.set(h, karpv1.ConditionTypeDrifted, "Drifted") })},
	})
	for name, then := range map[string]func(*story, host){
		"a launch for a new pod": func(s *story, _ host) { s.boot(s.plan(s.pending("batch"))) },
		"a removal once consolidateAfter has passed": func(s *story, h host) {
			s.wait(time.Minute)
			s.set(h, karpv1.ConditionTypeConsolidatable, "Consolidatable")
			s.retire(h, karpv1.DisruptionReasonUnderutilized)
		},
	} {
		s := newStory()
		restarted(rightMetrics, then)(s)
		if verdict := s.judge(RestartChangesNothing); verdict.NotJudged == "" || len(verdict.Findings) > 0 {
			t.Errorf("%s: got %+v, want not judged", name, verdict)
		}
	}
}

func TestDisturbancePasses(t *testing.T) {
	// play runs two pods of a workload on so many nodes, and ends at rest.
	play := func(s *story, nodes int, then func(*story, host, *corev1.Pod)) {
		s.open()
		h := s.node()
		s.bind(s.pending("web"), h)
		for range nodes - 1 {
			h = s.node()
		}
		then(s, h, s.bind(s.pending("web"), h))
		s.wait(2 * Rest)
	}
	nothing := func(*story, host, *corev1.Pod) {}
	disturbed := func(nodes int, then func(*story, host, *corev1.Pod)) func(*story) {
		return func(s *story) {
			plain := newStory()
			play(plain, 1, nothing)
			s.Undisturbed = new(StateAt(plain.History, plain.now))
			play(s, nodes, then)
		}
	}
	judgeCases(t, DisturbancePasses, []testCase{
		{"other nodes for the same pods", "", disturbed(2, nothing)},
		{"a pod that was replaced", "", disturbed(1, func(s *story, h host, pod *corev1.Pod) { s.remove(pod); s.bind(s.pending("web"), h) })},
		{"a pod that is lost", "the served pods of web numbered 1 in the end, and 2 without", disturbed(1, func(s *story, _ host, pod *corev1.Pod) { s.remove(pod) })},
		{"a node of an old template", "drifted-nodes", disturbed(1, func(s *story, h host, _ *corev1.Pod) { s.annotate(h.claim, karpv1.NodePoolHashAnnotationKey, "old") })},
		{"a Node without its NodeClaim", "unclaimed-nodes", disturbed(2, func(s *story, h host, _ *corev1.Pod) { s.remove(h.claim) })},
	})
}
