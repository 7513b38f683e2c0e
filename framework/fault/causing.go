package fault

import corev1 "k8s.io/api/core/v1"

// Causing returns the kubelet fault after which a Node has that condition.
func Causing(condition corev1.NodeConditionType, status corev1.ConditionStatus) Spec {
	wanted := Condition{Type: condition, Status: status}
	switch wanted {
	case Condition{Type: corev1.NodeReady, Status: corev1.ConditionFalse}:
		return Spec{Type: NotReady}
	case Condition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}:
		return Spec{Type: Silent}
	case Condition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue}:
		return Spec{Type: DiskPressure}
	case Condition{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionTrue}:
		return Spec{Type: MemoryPressure}
	default:
		return Spec{Type: NodeCondition, Condition: wanted}
	}
}
