package invariant

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
)

func TestLaunchesAreUsed(t *testing.T) {
	alone := func(edit func(*corev1.Pod), then func(*story, host)) func(*story) {
		return func(s *story) { then(s, s.boot(s.plan(s.pending("web", edit)), "zone", "a")) }
	}
	nothing := func(*story, host) {}
	// crowded plans two pods for one node, which takes the first. The second waits, or gets a node of its own.
	crowded := func(relaunch bool, meanwhile func(*story, host)) func(*story) {
		return func(s *story) {
			first, second := s.pending("web"), s.pending("web")
			h := s.boot(s.plan(first, second))
			s.bind(first, h)
			meanwhile(s, h)
			if s.wait(3 * time.Second); relaunch {
				s.bind(second, s.node())
			}
			s.wait(time.Minute)
		}
	}
	relaunching := func(times int, meanwhile func(*story, host)) func(*story) {
		return func(s *story) {
			h := s.boot(s.plan(s.pending("web")))
			for range times - 1 {
				s.wait(5 * time.Second)
				meanwhile(s, h)
				h = s.node()
			}
			s.wait(3 * time.Second)
		}
	}
	daemonSet := func(age time.Duration, objection string) func(*story) {
		return func(s *story) {
			pod := s.pending("web")
			made := metav1.NewTime(s.now.Add(-age))
			h := s.boot(s.plan(pod))
			s.bind(pod, h)
			s.pending("agent", func(pod *corev1.Pod) {
				pod.OwnerReferences[0].Kind, pod.Status.Conditions[0].Message = "DaemonSet", "0/1 nodes are available: 1 "+objection+"."
				pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
					NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{Values: []string{h.node.Name}}}}},
				}}}
			})
			s.wait(time.Minute)
			s.observe("").DaemonSets.Items = []appsv1.DaemonSet{{ObjectMeta: metav1.ObjectMeta{UID: "agent", CreationTimestamp: made}}}
		}
	}
	// twice launches a second node for a pod whose first is starting.
	twice := func(meanwhile func(*story, host)) func(*story) {
		return func(s *story) {
			s.open()
			pod := s.pending("web")
			first := s.plan(pod)
			s.wait(20 * time.Second)
			meanwhile(s, first)
			second := s.claim()
			s.bind(pod, s.boot(first))
			s.boot(second)
			s.wait(time.Minute)
		}
	}
	judgeCases(t, LaunchesAreUsed, []testCase{
		{"a second node for one pod", "spare/", twice(nothing)},
		{"a second node for a pod that has no place", "", twice(func(s *story, _ host) { s.pending("batch", requesting("100m")) })},
		{"a second node after an edit", "", twice(func(s *story, _ host) { s.edit("NodePool/pool") })},
		{"the wrong zone", "unfit/node-affinity", alone(selecting("zone", "b"), nothing)},
		{"a label that the spec changed", "", alone(selecting("zone", "b"), func(s *story, h host) { s.edit("Node/" + h.node.Name) })},
		{"too small a node", "unfit/resources", alone(requesting("3"), nothing)},
		{"a node that is smaller than promised", "", alone(requesting("3"), func(s *story, h host) {
			h.claim.Status.Allocatable = cpus("4")
			s.see(h.claim)
		})},
		{"a taint", "unfit/taint", alone(requesting("1"), func(s *story, h host) {
			h.claim.Spec.Taints = []corev1.Taint{{Key: "team", Effect: corev1.TaintEffectNoSchedule}}
			s.see(h.claim)
		})},
		{"a pod that stays pending", "refused/host-port", crowded(false, nothing)},
		{"a pod that needs a second launch", "refused/host-port", crowded(true, nothing)},
		{"a place that another pod took", "", crowded(true, func(s *story, h host) { s.bind(s.pending("batch"), h) })},
		{"a node that was cordoned", "", crowded(true, func(s *story, h host) {
			h.node.Spec.Unschedulable = true
			s.see(h.node)
		})},
		{"a fault", "", crowded(true, func(s *story, _ host) { s.inject(fault.Spec{Type: fault.DiskPressure}) })},
		{"pods that changed places", "", func(s *story) {
			first, second := s.pending("web"), s.pending("web")
			a, b := s.plan(first), s.claim()
			s.say(second, "Nominated", "Pod should schedule on: nodeclaim/"+b.claim.Name)
			s.bind(second, s.boot(a))
			s.wait(time.Minute)
			s.bind(first, s.boot(b))
			s.wait(time.Minute)
		}},
		{"launches without end", "endless/host-port", relaunching(3, nothing)},
		{"launches that other pods took", "", relaunching(3, func(s *story, h host) { s.bind(s.pending("batch"), h) })},
		{"no room for a DaemonSet", "daemon-refused/resources", daemonSet(time.Minute, "Insufficient cpu")},
		{"a DaemonSet that the pod repels", "", daemonSet(time.Minute, "node(s) didn't satisfy existing pods anti-affinity rules")},
		{"a DaemonSet that came after the launch", "", daemonSet(-2*time.Second, "Insufficient cpu")},
	})
}
