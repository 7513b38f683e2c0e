// Package describe puts the state of an object into one line, for failure messages.
package describe

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
)

// NodeClaim gives its offering, its conditions and what keeps it from going.
func NodeClaim(claim *karpv1.NodeClaim) string {
	facts := []string{offering(claim.Labels)}
	for _, c := range claim.Status.Conditions {
		if c.Type != "Ready" && c.Type != karpv1.ConditionTypeConsistentStateFound {
			facts = append(facts, condition(c.Type, string(c.Status), c.Reason, c.LastTransitionTime))
		}
	}
	return line("NodeClaim", claim, facts)
}

// Node gives its readiness, any other condition that is not False, and its taints.
func Node(node *corev1.Node) string {
	var facts []string
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady || c.Status != corev1.ConditionFalse {
			facts = append(facts, condition(string(c.Type), string(c.Status), "", c.LastTransitionTime))
		}
	}
	if len(node.Spec.Taints) > 0 {
		facts = append(facts, "taints "+strings.Join(lo.Map(node.Spec.Taints, func(t corev1.Taint, _ int) string { return t.Key }), " "))
	}
	return line("Node", node, facts)
}

// Pod gives its phase, its node, and why it is not scheduled or not Ready.
func Pod(pod *corev1.Pod) string {
	facts := []string{string(pod.Status.Phase) + " on " + cmp.Or(pod.Spec.NodeName, "no node")}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady || c.Type == corev1.DisruptionTarget || (c.Type == corev1.PodScheduled && c.Status != corev1.ConditionTrue) {
			facts = append(facts, condition(string(c.Type), string(c.Status), c.Reason, c.LastTransitionTime))
		}
	}
	return line("Pod", pod, facts)
}

// NodePool gives the conditions that are not True.
func NodePool(pool *karpv1.NodePool) string {
	facts := []string{fmt.Sprintf("%d nodes", lo.FromPtr(pool.Status.Nodes))}
	for _, c := range pool.Status.Conditions {
		if c.Type == "Ready" || c.Status != metav1.ConditionTrue {
			facts = append(facts, condition(c.Type, string(c.Status), c.Reason, c.LastTransitionTime))
		}
	}
	return line("NodePool", pool, facts)
}

// Fault gives its type and whether it took hold.
func Fault(f *fault.Fault) string {
	return line("Fault", f, []string{string(f.Spec.Type), cmp.Or(string(f.Status.Phase), "not in force"), f.Status.Message})
}

// Deletion says since when an object is being deleted and what holds it. It is empty for one that is not.
func Deletion(object metav1.Object) string {
	switch {
	case object.GetDeletionTimestamp() == nil:
		return ""
	case len(object.GetFinalizers()) == 0:
		return "deletion due at " + clock(*object.GetDeletionTimestamp())
	default:
		return fmt.Sprintf("deleting since %s, held by %s", clock(*object.GetDeletionTimestamp()), strings.Join(object.GetFinalizers(), " and "))
	}
}

// Conditions returns those of an object of any kind. It goes through JSON, where they all look alike.
func Conditions(object metav1.Object) []metav1.Condition {
	var common struct {
		Status struct{ Conditions []metav1.Condition }
	}
	lo.Must0(json.Unmarshal(lo.Must(json.Marshal(object)), &common))
	return common.Status.Conditions
}

// List gives a line to each of the first few objects.
func List[T metav1.Object](objects []T, describe func(T) string) []string {
	const most = 12
	lines := lo.Map(lo.Subset(objects, 0, most), func(object T, _ int) string { return describe(object) })
	if len(objects) > most {
		lines = append(lines, fmt.Sprintf("and %d more of that kind", len(objects)-most))
	}
	return lines
}

func line(kind string, object metav1.Object, facts []string) string {
	return fmt.Sprintf("%s %s: %s", kind, object.GetName(), strings.Join(lo.Compact(append(facts, Deletion(object))), ", "))
}

func offering(labels map[string]string) string {
	return strings.Join(lo.Compact([]string{
		labels[corev1.LabelInstanceTypeStable], labels[karpv1.CapacityTypeLabelKey], labels[corev1.LabelTopologyZone],
	}), " ")
}

func condition(conditionType, status, reason string, since metav1.Time) string {
	text := conditionType + "=" + status
	if reason != "" && reason != conditionType {
		text += " (" + reason + ")"
	}
	return text + " at " + clock(since)
}

func clock(at metav1.Time) string { return at.UTC().Format("15:04:05") }
