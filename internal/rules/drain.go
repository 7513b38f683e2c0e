package rules

import (
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// AwaitsDrain reports whether a drain of a pod's node has yet to evict it.
func AwaitsDrain(pod *corev1.Pod) bool {
	stays := slices.ContainsFunc(pod.Spec.Tolerations, func(toleration corev1.Toleration) bool {
		return toleration.ToleratesTaint(logr.Discard(), &karpv1.DisruptedNoScheduleTaint, false)
	})
	return pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && !Finished(pod) && !stays && !OwnedBy(pod, "Node")
}

// DrainGroup is a pod's place in a drain, from 0. A group is evicted once all before it have stopped: daemons after the
// pods that they serve, and Kubernetes' critical pods last.
func DrainGroup(pod *corev1.Pod) int {
	critical := pod.Spec.PriorityClassName == "system-cluster-critical" || pod.Spec.PriorityClassName == "system-node-critical"
	return lo.Ternary(critical, 2, 0) + lo.Ternary(OwnedBy(pod, "DaemonSet"), 1, 0)
}

// Finished reports whether a pod has succeeded or failed.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// OwnedBy reports whether an object has an owner of a kind.
func OwnedBy(object metav1.Object, kind string) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == kind })
}

// Protected reports whether a pod's do-not-disrupt annotation holds at a time. A duration counts from the pod's start.
func Protected(pod *corev1.Pod, at time.Time) bool {
	value := pod.Annotations[karpv1.DoNotDisruptAnnotationKey]
	if period, err := time.ParseDuration(value); err == nil && period > 0 {
		return pod.Status.StartTime == nil || pod.Status.StartTime.Add(period).After(at)
	}
	return value == "true"
}

// Selects reports whether a pod is under a PodDisruptionBudget.
func Selects(pdb *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	return err == nil && pdb.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels))
}
