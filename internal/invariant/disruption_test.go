package invariant

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
)

func TestDisruptionStrandsNobody(t *testing.T) {
	const empty, underutilized = karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonUnderutilized
	nothing := func(*story) {}
	// succeeded removes the node of a pod, whose successor stays pending.
	succeeded := func(reason karpv1.DisruptionReason, meanwhile func(*story)) func(*story) {
		return func(s *story) {
			h := s.node()
			pod := s.bind(s.pending("web"), h)
			s.wait(time.Minute)
			s.retire(h, reason, pod)
			s.pending("web")
			meanwhile(s)
			s.wait(time.Minute)
		}
	}
	// stateful does the same to web-0 of a StatefulSet.
	stateful := func(waiting string) func(*story) {
		called := func(name string) func(*corev1.Pod) {
			return func(pod *corev1.Pod) { pod.Labels[appsv1.StatefulSetPodNameLabel] = name }
		}
		return func(s *story) {
			h := s.node()
			pod := s.bind(s.pending("web", called("web-0")), h)
			s.wait(time.Minute)
			s.retire(h, drifted, pod)
			s.pending("web", called(waiting))
			s.wait(time.Minute)
		}
	}
	emptied := func(podAge time.Duration) func(*story) {
		return func(s *story) {
			s.inject(fault.Spec{Type: fault.StaleWatch})
			h := s.node()
			pod := s.bind(s.pending("web"), h)
			s.wait(podAge)
			s.retire(h, empty, pod)
		}
	}
	merged := func(price string, before func(*story)) func(*story) {
		return func(s *story) {
			a, b := s.node(priceLabel, "1"), s.node(priceLabel, "1")
			before(s)
			s.choose(underutilized, a, b)
			s.say(s.node(priceLabel, price).claim, "DisruptionLaunching", "Launching NodeClaim: Underutilized")
			s.delete(a.claim)
			s.delete(b.claim)
		}
	}
	// churn replaces a node with its like, several times over.
	churn := func(each func(*story)) func(*story) {
		return func(s *story) {
			h := s.node()
			for range 4 {
				s.wait(time.Minute)
				each(s)
				s.retire(h, drifted)
				h = s.node()
			}
		}
	}
	judgeCases(t, DisruptionStrandsNobody, []testCase{
		{"a pod without a place", "stranded/Drifted/other", succeeded(drifted, nothing)},
		{"a StatefulSet's pod without a place", "stranded/Drifted", stateful("web-0")},
		{"another pod of that StatefulSet", "", stateful("web-1")},
		{"a repair", "", succeeded(unhealthy, nothing)},
		{"a pool that was edited afterwards", "", succeeded(drifted, func(s *story) { s.edit("NodePool/pool") })},
		{"a place that a new pod took", "", succeeded(drifted, func(s *story) { s.bind(s.pending("batch"), s.node()) })},
		{"a busy node, under a stale watch", "not-empty", emptied(40 * time.Second)},
		{"a pod that had only just come", "", emptied(3 * time.Second)},
		{"a dearer replacement", "dearer", merged("2.5", nothing)},
		{"a replacement that is dearer than each and cheaper than both", "", merged("1.5", nothing)},
		{"a dearer replacement in a shortage", "", merged("2.5", func(s *story) { s.inject(fault.Spec{Type: fault.InsufficientCapacity}) })},
		{"drift without end", "restless/Drifted", churn(nothing)},
		{"one drift for each edit", "", churn(func(s *story) { s.edit("NodePool/pool") })},
		{"like nodes that drift in turn", "", func(s *story) {
			for _, h := range []host{s.node(), s.node(), s.node(), s.node()} {
				s.retire(h, drifted)
				s.node()
			}
		}},
	})
}
