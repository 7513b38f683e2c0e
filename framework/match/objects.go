package match

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onsi/gomega/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/internal/describe"
)

// HaveReady matches a list of pods of which exactly that many are not being deleted, and all of those are Ready.
func HaveReady(count int) types.GomegaMatcher {
	expected := fmt.Sprintf("%d pods, all Ready", count)
	return matcher[[]*corev1.Pod](func(pods []*corev1.Pod) (bool, string, string) {
		staying, ready := lo.CountBy(pods, history.Staying), lo.CountBy(pods, history.Serving)
		unready := lo.Reject(pods, func(pod *corev1.Pod, _ int) bool { return history.Serving(pod) })
		lines := append([]string{fmt.Sprintf("%d of %d are Ready", ready, staying)}, describe.List(unready, describe.Pod)...)
		return staying == count && ready == count, expected, strings.Join(lines, "\n  ")
	})
}

// HaveCondition matches an object of any kind that has a status condition, for one of the reasons if any is given.
func HaveCondition[T ~string](conditionType T, status metav1.ConditionStatus, reasons ...string) types.GomegaMatcher {
	expected := strings.TrimSpace(fmt.Sprintf("the condition %s=%s %s", conditionType, status, strings.Join(reasons, " or ")))
	return matcher[client.Object](func(object client.Object) (bool, string, string) {
		if lo.IsNil(object) {
			return false, expected, "the object does not exist"
		}
		found := meta.FindStatusCondition(describe.Conditions(object), string(conditionType))
		if found == nil {
			return false, expected, object.GetName() + " has no such condition"
		}
		return found.Status == status && (len(reasons) == 0 || slices.Contains(reasons, found.Reason)), expected,
			fmt.Sprintf("%s has %s=%s %s: %s", object.GetName(), found.Type, found.Status, found.Reason, found.Message)
	})
}

// HaveTaint matches a Node that has a taint of that key.
func HaveTaint(key string) types.GomegaMatcher {
	return matcher[*corev1.Node](func(node *corev1.Node) (bool, string, string) {
		if node == nil {
			return false, "the taint " + key, "the Node does not exist"
		}
		return history.Tainted(key)(node), "the taint " + key, "found " + describe.Node(node)
	})
}

// HaveEvent matches history.Events of which one has that reason, and all the phrases in its message.
func HaveEvent(reason string, phrases ...string) types.GomegaMatcher {
	expected := "an event " + reason
	if len(phrases) > 0 {
		expected += fmt.Sprintf(" that says %q", phrases)
	}
	return matcher[history.Events](func(events history.Events) (bool, string, string) {
		if found := events.Saying(reason, phrases...); len(found) > 0 {
			return true, expected, "found:\n" + found.String()
		}
		return false, expected, "found:\n" + events.String()
	})
}

// HaveDisruptedOnly matches a *history.History in which Karpenter chose each of these machines, for that reason and
// no other, and no other machine was tainted, chosen or deleted.
func HaveDisruptedOnly(reason karpv1.DisruptionReason, machines ...history.Machine) types.GomegaMatcher {
	return touchedOnly([]karpv1.DisruptionReason{reason}, machines)
}

// HaveDeletedOnly matches a *history.History in which these machines were deleted without Karpenter's disruption loop
// choosing them, as by expiry, legacy repair or a user, and no other machine was tainted, chosen or deleted.
func HaveDeletedOnly(machines ...history.Machine) types.GomegaMatcher {
	return touchedOnly(nil, machines)
}

// HaveDisruptedNothing matches a *history.History in which no machine was ever tainted, chosen or deleted.
func HaveDisruptedNothing() types.GomegaMatcher { return touchedOnly(nil, nil) }

func touchedOnly(reasons []karpv1.DisruptionReason, machines []history.Machine) types.GomegaMatcher {
	expected := "no node to be tainted, disrupted or deleted"
	if len(machines) > 0 {
		expected = fmt.Sprintf("only %v to go, with the disruption reasons %v", machines, reasons)
	}
	return matcher[*history.History](func(h *history.History) (bool, string, string) {
		var wrong []string
		for _, m := range lo.Union(h.Machines(), machines) {
			switch meant, touched := slices.Contains(machines, m), m.Touched(); {
			case meant && !touched.Happened():
				wrong = append(wrong, m.Name+" was left alone")
			case meant && !slices.Equal(m.DisruptionReasons(), reasons), !meant && touched.Happened():
				wrong = append(wrong, fmt.Sprintf("saw %s, with the disruption reasons %v", touched, m.DisruptionReasons()))
			}
		}
		return len(wrong) == 0, expected, lo.CoalesceOrEmpty(strings.Join(wrong, "; "), "that is what happened")
	})
}
