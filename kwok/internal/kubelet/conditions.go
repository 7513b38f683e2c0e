package kubelet

import (
	"cmp"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

// The messages by which a kubelet knows the conditions that are its own to clear, also after a restart.
const (
	injectedBy     = "Injected by Fault "
	bootingMessage = "The machine is still booting"
	easedMessage   = "The pressure has ended, and is reported for a while longer"
)

var healthy = []corev1.NodeCondition{
	{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
	{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
	{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
	{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"},
}

var (
	notReady       = fault.Condition{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletNotReady"}
	diskPressure   = fault.Condition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue, Reason: "KubeletHasDiskPressure"}
	memoryPressure = fault.Condition{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionTrue, Reason: "KubeletHasInsufficientMemory"}
)

// reportConditions sets the conditions that the state calls for, and clears those that it no longer does.
// It leaves alone what anyone else has set, except the node controller's guesses about a kubelet that was silent.
func reportConditions(status *corev1.NodeStatus, s state, now time.Time) (again time.Duration) {
	var wanted []corev1.NodeCondition
	if s.Booting {
		wanted = append(wanted, corev1.NodeCondition{Type: notReady.Type, Status: notReady.Status, Reason: notReady.Reason, Message: bootingMessage})
	}
	for _, hold := range s.holds {
		condition, on, change := conditionOf(hold, now)
		again = loop.Sooner(again, change)
		if on {
			wanted = append(wanted, corev1.NodeCondition{
				Type: condition.Type, Status: condition.Status, Reason: cmp.Or(condition.Reason, "Injected"), Message: injectedBy + hold.Name,
			})
		}
	}
	for _, current := range status.Conditions {
		if left := lingering(current, now); s.realNode && left > 0 {
			current.Message, again = easedMessage, loop.Sooner(again, left)
			wanted = append(wanted, current)
		}
	}
	for _, condition := range healthy {
		if _, current := nodeutil.GetNodeCondition(status, condition.Type); current == nil || ours(*current) {
			wanted = append(wanted, condition)
		}
	}
	for _, current := range status.Conditions {
		if strings.HasPrefix(current.Message, injectedBy) {
			wanted = append(wanted, cleared(current))
		}
	}
	// The first word on each type stands.
	for _, condition := range lo.UniqBy(wanted, func(c corev1.NodeCondition) corev1.NodeConditionType { return c.Type }) {
		set(status, condition, now)
	}
	return again
}

// conditionOf returns the condition that a fault sets, whether it does so now, and how soon that changes.
func conditionOf(hold faults.Hold, now time.Time) (condition fault.Condition, on bool, change time.Duration) {
	switch hold.Spec.Type {
	case fault.NotReady:
		return notReady, true, 0
	case fault.DiskPressure:
		return diskPressure, true, 0
	case fault.MemoryPressure:
		return memoryPressure, true, 0
	case fault.NodeCondition:
		return hold.Spec.Condition, true, 0
	case fault.Flapping:
		elapsed, period := now.Sub(hold.Pick.At.Time), hold.Spec.Period.Duration
		return cmp.Or(hold.Spec.Condition, notReady), elapsed/period%2 == 0, period - elapsed%period
	default:
		return fault.Condition{}, false, 0
	}
}

// lingering returns how much longer a real kubelet would report a condition, if no fault sets it now.
func lingering(condition corev1.NodeCondition, now time.Time) time.Duration {
	switch {
	case condition.Message == easedMessage:
		return condition.LastHeartbeatTime.Add(pressureTransitionPeriod).Sub(now)
	case condition.Reason == diskPressure.Reason || condition.Reason == memoryPressure.Reason:
		return pressureTransitionPeriod
	}
	return 0
}

func ours(condition corev1.NodeCondition) bool {
	return strings.HasPrefix(condition.Message, injectedBy) || condition.Message == bootingMessage || condition.Message == easedMessage ||
		condition.Reason == "NodeStatusUnknown" || condition.Reason == "NodeStatusNeverUpdated"
}

// cleared is what becomes of a condition that no kubelet has: True turns False, and anything else True.
func cleared(condition corev1.NodeCondition) corev1.NodeCondition {
	status := corev1.ConditionTrue
	if condition.Status == corev1.ConditionTrue {
		status = corev1.ConditionFalse
	}
	return corev1.NodeCondition{Type: condition.Type, Status: status, Reason: "FaultLifted"}
}

func set(status *corev1.NodeStatus, condition corev1.NodeCondition, now time.Time) {
	condition.LastHeartbeatTime, condition.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
	_, current := nodeutil.GetNodeCondition(status, condition.Type)
	switch {
	case current == nil:
		status.Conditions = append(status.Conditions, condition)
	case current.Status != condition.Status:
		*current = condition
	case current.Reason != condition.Reason || current.Message != condition.Message:
		condition.LastTransitionTime = current.LastTransitionTime
		*current = condition
	}
}

// readySince returns when a Node turned Ready, or false if it is not.
func readySince(node *corev1.Node) (time.Time, bool) {
	_, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	return lo.FromPtr(ready).LastTransitionTime.Time, lo.FromPtr(ready).Status == corev1.ConditionTrue
}

func booting(node *corev1.Node) bool {
	_, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	return ready == nil || ready.Message == bootingMessage
}
