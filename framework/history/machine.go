package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/internal/describe"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Machine is the life of one NodeClaim with its Node and instance. Its methods read the history anew on each call,
// so they can be given to Eventually, and they still answer once the machine is gone.
type Machine struct {
	// Name is the NodeClaim's.
	Name string

	history *History
}

// Machine returns the machine of a NodeClaim.
func (h *History) Machine(nodeClaim string) Machine { return Machine{Name: nodeClaim, history: h} }

// Machines returns every machine that ever existed, oldest first.
func (h *History) Machines() []Machine { return h.MachinesOf(h.NodeClaims().Ever()) }

// MachinesOf returns the machines of some NodeClaims.
func (h *History) MachinesOf(claims []*karpv1.NodeClaim) []Machine {
	return lo.Map(claims, func(claim *karpv1.NodeClaim, _ int) Machine { return h.Machine(claim.Name) })
}

// ClaimChanges returns the changes of its NodeClaim.
func (m Machine) ClaimChanges() Changes[*karpv1.NodeClaim] { return m.history.nodeClaims.named(m.Name) }

// NodeChanges returns the changes of its Node, also before that is registered.
func (m Machine) NodeChanges() Changes[*corev1.Node] {
	return m.history.NodeOfInstance(lo.FromPtr(m.Claim()).Status.ProviderID)
}

// Claim is the last state of its NodeClaim.
func (m Machine) Claim() *karpv1.NodeClaim { return m.ClaimChanges().Last() }

// Node is the last state of its Node, or nil if it never had one.
func (m Machine) Node() *corev1.Node { return m.NodeChanges().Last() }

// NodeName is empty if it never had a Node.
func (m Machine) NodeName() string { return lo.FromPtr(m.Node()).Name }

// Pods returns the changes of the pods that were ever bound to it, and not to another Node of the same name.
func (m Machine) Pods() Changes[*corev1.Pod] {
	node := lo.FromPtr(m.Node())
	bound := m.history.Pods().Where(func(pod *corev1.Pod) bool { return node.Name != "" && pod.Spec.NodeName == node.Name })
	own := lo.SliceToMap(bound.ByObject(), func(pod Changes[*corev1.Pod]) (types.UID, bool) {
		return pod.Last().UID, m.history.NodeOfPod(pod).Last().Spec.ProviderID == node.Spec.ProviderID
	})
	return bound.Where(func(pod *corev1.Pod) bool { return own[pod.UID] })
}

// Events returns Karpenter's events about its NodeClaim and Node.
func (m Machine) Events() Events {
	nodes := m.NodeChanges().Ever()
	return m.history.Events().About(m.Name, m.NodeName()).FromKarpenter().where(func(event *corev1.Event) bool {
		about := event.InvolvedObject
		return about.Kind != "Node" || slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return node.UID == about.UID })
	})
}

// Calls returns the provider's calls for it, of these methods or of all.
func (m Machine) Calls(methods ...fault.Method) []provider.Call {
	providerID := lo.FromPtr(m.Claim()).Status.ProviderID
	return slices.DeleteFunc(m.history.Calls(methods...), func(call provider.Call) bool {
		return call.NodeClaim != m.Name && (providerID == "" || call.ProviderID != providerID)
	})
}

// Created is when its NodeClaim was.
func (m Machine) Created() Moment {
	return m.ClaimChanges().First(m.Name+" was created", Exists).stamped(lo.FromPtr(m.Claim()).CreationTimestamp.Time)
}

// Launched is when the NodeClaim's condition of that name turned True.
func (m Machine) Launched() Moment {
	return m.Became(karpv1.ConditionTypeLaunched, metav1.ConditionTrue)
}

// Registered is when the NodeClaim's condition of that name turned True.
func (m Machine) Registered() Moment {
	return m.Became(karpv1.ConditionTypeRegistered, metav1.ConditionTrue)
}

// Initialized is when the NodeClaim's condition of that name first turned True.
func (m Machine) Initialized() Moment {
	return m.Became(karpv1.ConditionTypeInitialized, metav1.ConditionTrue)
}

// Drifted is when the NodeClaim's condition of that name first turned True.
func (m Machine) Drifted() Moment { return m.Became(karpv1.ConditionTypeDrifted, metav1.ConditionTrue) }

// Became is when a condition of its NodeClaim first had that status.
func (m Machine) Became(conditionType string, status metav1.ConditionStatus) Moment {
	what := fmt.Sprintf("%s became %s=%s", m.Name, conditionType, status)
	for _, change := range m.ClaimChanges() {
		if condition := ClaimCondition(change.Object, conditionType); condition.Status == status {
			return change.Moment(what).stamped(condition.LastTransitionTime.Time)
		}
	}
	return Moment{What: what}
}

// Reported is when a condition of its Node last changed to that status.
func (m Machine) Reported(conditionType corev1.NodeConditionType, status corev1.ConditionStatus) Moment {
	moment := Moment{What: fmt.Sprintf("the Node of %s reported %s=%s", m.Name, conditionType, status)}
	var before corev1.ConditionStatus
	for _, change := range m.NodeChanges() {
		condition := NodeCondition(change.Object, conditionType)
		if condition.Status == status && before != status {
			moment = change.Moment(moment.What).stamped(condition.LastTransitionTime.Time)
		}
		before = condition.Status
	}
	return moment
}

// Tainted is when its Node first got Karpenter's disruption taint.
func (m Machine) Tainted() Moment {
	return m.NodeChanges().First(m.Name+" was tainted for disruption", Tainted(karpv1.DisruptedTaintKey))
}

// Untainted is when its Node first lost that taint.
func (m Machine) Untainted() Moment {
	return m.NodeChanges().Since(m.Tainted()).First(m.Name+" lost the disruption taint", func(node *corev1.Node) bool {
		return !Tainted(karpv1.DisruptedTaintKey)(node)
	})
}

// Disrupted is when Karpenter first chose it for repair, drift or consolidation.
func (m Machine) Disrupted() Moment {
	moment := m.Became(karpv1.ConditionTypeDisruptionReason, metav1.ConditionTrue)
	moment.What = m.Name + " was chosen for disruption"
	return moment
}

// DisruptionReasons are all the different reasons for which Karpenter ever chose it.
// There is none for expiry, legacy repair, garbage collection or deletion by a user.
func (m Machine) DisruptionReasons() []karpv1.DisruptionReason {
	return lo.Uniq(lo.FilterMap(m.ClaimChanges(), func(change Change[*karpv1.NodeClaim], _ int) (karpv1.DisruptionReason, bool) {
		condition := ClaimCondition(change.Object, karpv1.ConditionTypeDisruptionReason)
		return karpv1.DisruptionReason(condition.Reason), condition.Status == metav1.ConditionTrue
	}))
}

// Touched is the first sign that it is to go, whatever the cause: the taint, a disruption reason or deletion.
func (m Machine) Touched() Moment {
	signs := lo.Filter([]Moment{m.Tainted(), m.Disrupted(), m.Deleted()}, func(sign Moment, _ int) bool { return sign.Happened() })
	if len(signs) == 0 {
		return Moment{What: m.Name + " was tainted, chosen for disruption or deleted"}
	}
	return lo.EarliestBy(signs, func(sign Moment) time.Time { return sign.At })
}

// Deleted is when its NodeClaim was marked for deletion.
func (m Machine) Deleted() Moment {
	return m.ClaimChanges().Deleted(m.Name + " was marked for deletion").stamped(lo.FromPtr(lo.FromPtr(m.Claim()).DeletionTimestamp).Time)
}

// Deadline is the time by which Karpenter means to have drained it. It may lie ahead.
func (m Machine) Deadline() Moment {
	// Without a valid annotation the time is zero, which is a moment that has not happened.
	deadline, _ := time.Parse(time.RFC3339, lo.FromPtr(m.Claim()).Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey])
	return Exactly("the deadline of "+m.Name, deadline)
}

// Gone is when its NodeClaim was removed, provided that its Node is gone too.
func (m Machine) Gone() Moment {
	what := m.Name + " and its Node were gone"
	if len(m.NodeChanges().Current()) > 0 {
		return Moment{What: what}
	}
	return m.ClaimChanges().Gone(what)
}

func (m Machine) String() string { return m.Name }

// GomegaString keeps failure messages short.
func (m Machine) GomegaString() string {
	if m.Claim() == nil {
		return m.Name
	}
	return describe.NodeClaim(m.Claim())
}
