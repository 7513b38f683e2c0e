package history

import (
	"slices"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Exists is the test that every object passes.
func Exists[T client.Object](T) bool { return true }

// Deleting reports whether an object is marked for deletion.
func Deleting[T client.Object](object T) bool { return object.GetDeletionTimestamp() != nil }

// Staying reports whether an object is not marked for deletion.
func Staying[T client.Object](object T) bool { return !Deleting(object) }

// Serving reports whether a pod is Ready and not being deleted.
func Serving(pod *corev1.Pod) bool {
	return Staying(pod) && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Evicted reports whether a pod was removed through the eviction API, which honours PodDisruptionBudgets.
func Evicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && c.Reason == "EvictionByEvictionAPI"
	})
}

// Tainted returns the test for a Node with a taint of that key.
func Tainted(key string) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
	}
}

// Ready reports whether a Node is.
func Ready(node *corev1.Node) bool {
	return NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue
}

// Disrupting reports whether a NodeClaim uses up its pool's disruption budget: Karpenter has chosen it,
// and has not yet told the cloud to end its instance.
func Disrupting(claim *karpv1.NodeClaim) bool {
	return ClaimIs(claim, karpv1.ConditionTypeDisruptionReason) && !ClaimIs(claim, karpv1.ConditionTypeInstanceTerminating)
}

// ClaimIs reports whether a condition of a NodeClaim is True.
func ClaimIs(claim *karpv1.NodeClaim, conditionType string) bool {
	return ClaimCondition(claim, conditionType).Status == metav1.ConditionTrue
}

// ClaimCondition returns a NodeClaim's condition, or the zero value. Unlike Karpenter's accessor it changes nothing.
func ClaimCondition(claim *karpv1.NodeClaim, conditionType string) metav1.Condition {
	condition, _ := lo.Find(claim.Status.Conditions, func(c status.Condition) bool { return c.Type == conditionType })
	return metav1.Condition(condition)
}

// NodeCondition returns a Node's condition, or the zero value.
func NodeCondition(node *corev1.Node, conditionType corev1.NodeConditionType) corev1.NodeCondition {
	condition, _ := lo.Find(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == conditionType })
	return condition
}
