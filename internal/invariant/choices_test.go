package invariant

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

func TestChoicesAreAllowed(t *testing.T) {
	type step = func(*story, host, *corev1.Pod)
	// choosing does things to a node that has just got a pod, and chooses it a minute later.
	choosing := func(reason karpv1.DisruptionReason, steps ...step) func(*story) {
		return func(s *story) {
			s.open(consolidating(karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized, time.Minute))
			h := s.node()
			pod := s.bind(s.pending("web"), h)
			for _, do := range steps {
				do(s, h, pod)
			}
			s.wait(time.Minute)
			s.choose(reason, h)
			s.wait(time.Minute)
		}
	}
	marked := func(s *story, _ host, pod *corev1.Pod) { s.annotate(pod, karpv1.DoNotDisruptAnnotationKey, "true") }
	graced := func(s *story, h host, _ *corev1.Pod) {
		h.claim.Spec.TerminationGracePeriod = &metav1.Duration{Duration: time.Hour}
		s.see(h.claim)
	}
	unready := func(s *story, _ host, pod *corev1.Pod) {
		pod.Status.Conditions[0].Status = corev1.ConditionFalse
		s.see(pod)
	}
	pdb := func(name string, allowed int32, policy policyv1.UnhealthyPodEvictionPolicyType) step {
		return func(s *story, _ host, pod *corev1.Pod) {
			budget := &policyv1.PodDisruptionBudget{ObjectMeta: named(name)}
			budget.Namespace, budget.Status.DisruptionsAllowed = pod.Namespace, allowed
			budget.Spec.Selector, budget.Spec.UnhealthyPodEvictionPolicy = &metav1.LabelSelector{}, &policy
			s.see(budget)
		}
	}
	policy := func(policy karpv1.ConsolidationPolicy, after time.Duration) step {
		return func(s *story, _ host, _ *corev1.Pod) { s.open(consolidating(policy, after)) }
	}
	const underused, strict = karpv1.DisruptionReasonUnderutilized, policyv1.IfHealthyBudget
	judgeCases(t, ProtectionsHold, []testCase{
		{"nothing forbids it", "", choosing(underused)},
		{"a marked pod", "host-chosen/do-not-disrupt", choosing(drifted, marked)},
		{"drift with a grace period", "", choosing(drifted, marked, graced)},
		{"consolidation with a grace period", "host-chosen/do-not-disrupt", choosing(underused, marked, graced)},
		{"repair", "", choosing(unhealthy, marked)},
		{"a PDB that allows nothing", "host-chosen/pdb", choosing(underused, pdb("all", 0, strict))},
		{"one that allows a disruption", "", choosing(underused, pdb("all", 1, strict))},
		{"two of those", "host-chosen/pdb", choosing(underused, pdb("all", 1, strict), pdb("too", 1, strict))},
		{"one that lets an unready pod go", "", choosing(underused, unready, pdb("all", 0, policyv1.AlwaysAllow))},
		{"a pool that only removes empty nodes", "against-policy/Underutilized", choosing(underused, policy(karpv1.ConsolidationPolicyWhenEmpty, 0))},
		{"a pod that is too new", "too-soon/Underutilized", choosing(underused, policy(karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized, 5*time.Minute))},
		{"drift does not wait for that", "", choosing(drifted, policy(karpv1.ConsolidationPolicyWhenEmpty, 5*time.Minute))},
	})
}
