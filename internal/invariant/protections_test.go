package invariant

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// pod starts a pod with 30 seconds of grace.
func (s *story) pod(h host) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: named("pod-on-" + h.claim.Name)}
	pod.Spec.NodeName, pod.Spec.TerminationGracePeriodSeconds, pod.Status.StartTime = h.node.Name, new(int64(30)), &metav1.Time{Time: s.now}
	s.see(pod)
	return pod
}

func (s *story) target(pod *corev1.Pod, reason string) {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason}}
	s.delete(pod)
}

func (s *story) evict(pod *corev1.Pod) { s.target(pod, "EvictionByEvictionAPI") }

// force deletes a pod as Karpenter does at a deadline.
func (s *story) force(pod *corev1.Pod) {
	s.delete(pod)
	s.see(&corev1.Event{
		ObjectMeta: named("event"), Reason: "Disrupted", Source: corev1.EventSource{Component: "karpenter"}, InvolvedObject: corev1.ObjectReference{UID: pod.UID},
	})
}

func TestProtectionsHold(t *testing.T) {
	// draining tells of a pod that is a minute old, and has that value for do-not-disrupt.
	draining := func(annotation string, tell func(*story, host, *corev1.Pod)) func(*story) {
		return func(s *story) {
			h := s.launch()
			pod := s.pod(h)
			s.annotate(pod, karpv1.DoNotDisruptAnnotationKey, annotation)
			s.wait(time.Minute)
			s.delete(h.claim)
			s.delete(h.node)
			tell(s, h, pod)
		}
	}
	evicted := func(s *story, _ host, pod *corev1.Pod) { s.evict(pod) }
	forcedWith := func(left time.Duration) func(*story, host, *corev1.Pod) {
		return func(s *story, h host, pod *corev1.Pod) {
			s.see(&policyv1.PodDisruptionBudget{ObjectMeta: named("all"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}}})
			s.setDeadline(h, left)
			s.force(pod)
		}
	}
	markedNode := func(reason karpv1.DisruptionReason, ago time.Duration) func(*story) {
		return func(s *story) {
			h := s.fleet(1)[0]
			s.annotate(h.node, karpv1.DoNotDisruptAnnotationKey, "true")
			s.wait(ago)
			s.choose(reason, h)
		}
	}
	// daemonFollows evicts a DaemonSet's pod ten seconds after another, which has then stopped or not.
	daemonFollows := func(stopped bool) func(*story) {
		return func(s *story) {
			h := s.launch()
			pod, agent := s.pod(h), s.bind(s.pending("agent", func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "DaemonSet" }), h)
			s.wait(time.Minute)
			s.delete(h.node)
			s.evict(pod)
			pod.DeletionTimestamp.Time = s.now.Add(30 * time.Second)
			s.record(pod, stopped)
			s.wait(10 * time.Second)
			s.evict(agent)
			s.say(agent, "Evicted", "")
			s.wait(time.Minute)
		}
	}
	attachedUntil := func(deadline time.Duration) func(*story, host, *corev1.Pod) {
		return func(s *story, h host, pod *corev1.Pod) {
			s.see(&storagev1.VolumeAttachment{ObjectMeta: named("disk"), Spec: storagev1.VolumeAttachmentSpec{
				NodeName: h.node.Name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("disk")},
			}})
			s.setDeadline(h, deadline)
			s.evict(pod)
			s.remove(pod)
			s.wait(time.Minute)
			s.terminate(h)
		}
	}
	judgeCases(t, ProtectionsHold, []testCase{
		{"a daemon is evicted while a pod stops", "out-of-order", daemonFollows(false)},
		{"it is evicted after that", "", daemonFollows(true)},
		{"the instance ends with a volume attached", "not-detached", draining("", attachedUntil(time.Hour))},
		{"it does so at the deadline", "", draining("", attachedUntil(time.Minute))},
		{"a pod of an earlier Node of the same name", "", func(s *story) {
			first := s.launch()
			pod := s.pod(first) // which nothing has collected yet
			s.remove(first.node)
			s.remove(first.claim)
			s.wait(time.Minute)
			next := s.launchNamed(pod.Spec.NodeName)
			s.wait(time.Minute)
			s.terminate(next)
		}},
		{"a marked pod is evicted", "marked do-not-disrupt", draining("true", evicted)},
		{"before its period ends", "marked do-not-disrupt", draining("2m", evicted)},
		{"as its period ends", "", draining("1m", evicted)},
		{"its mark is invalid", "", draining("yes", evicted)},
		{"it is marked too late", "", draining("", func(s *story, _ host, pod *corev1.Pod) {
			s.annotate(pod, karpv1.DoNotDisruptAnnotationKey, "true")
			s.evict(pod)
		})},
		{"a marked pod is forced out early", "marked do-not-disrupt", draining("true", forcedWith(40*time.Second))},
		{"a PDB is bypassed early", "bypasses the PDB all", draining("", forcedWith(40*time.Second))},
		{"both give way to the deadline", "", draining("true", forcedWith(30*time.Second))},
		{"the taint manager deletes it", "", draining("true", func(s *story, _ host, pod *corev1.Pod) { s.target(pod, "DeletionByTaintManager") })},
		{"its ReplicaSet deletes it", "", draining("true", func(s *story, _ host, pod *corev1.Pod) { s.delete(pod) })},
		{"the spec scales it away as Karpenter tries again", "", draining("", func(s *story, h host, pod *corev1.Pod) {
			s.mark(history.Mark{Kind: history.Edited, Object: "Deployment/web"})
			forcedWith(time.Hour)(s, h, pod)
		})},
		{"the instance ends under it", "never evicted", draining("", func(s *story, h host, _ *corev1.Pod) { s.terminate(h) })},
		{"its eviction is seen late", "", draining("", func(s *story, h host, pod *corev1.Pod) {
			s.terminate(h)
			s.evict(pod)
		})},
		{"it tolerates the taint", "", draining("", func(s *story, h host, pod *corev1.Pod) {
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			s.see(pod)
			s.terminate(h)
		})},
		{"the instance was lost", "", draining("true", func(s *story, h host, _ *corev1.Pod) {
			s.report(h.node, corev1.NodeReady, corev1.ConditionUnknown)
			s.terminate(h)
			s.remove(h.node)
		})},
		{"a marked Node drifts", "its Node was marked", markedNode(drifted, time.Minute)},
		{"it is marked too late to stop that", "", markedNode(drifted, time.Second)},
		{"a marked Node is repaired", "", markedNode(unhealthy, time.Minute)},
	})
}
