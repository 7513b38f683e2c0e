package diagnose

import (
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// Each obstacle here is empty where it does not apply.

const noPool = "it has no NodePool"

// commonObstacles stand in the way of every kind of disruption.
func (v *view) commonObstacles(m machine, reason karpv1.DisruptionReason) []string {
	if m.pool == nil {
		return []string{noPool}
	}
	obstacles := []string{v.budget(m, reason)}
	if pending, found := lo.Find(v.machines, func(m machine) bool { return m.claim != nil && m.claim.Status.ProviderID == "" }); found {
		obstacles = append(obstacles, "all disruption waits for the NodeClaim "+pending.claim.Name+" to launch")
	}
	return obstacles
}

func (v *view) budget(m machine, reason karpv1.DisruptionReason) string {
	if !m.is(karpv1.ConditionTypeInitialized) {
		return "" // it is outside the budget
	}
	counted := lo.Filter(v.machines, func(peer machine, _ int) bool {
		return peer.pool == m.pool && peer.claim != nil && !peer.is(karpv1.ConditionTypeInstanceTerminating) &&
			(peer.is(karpv1.ConditionTypeInitialized) || peer.is(karpv1.ConditionTypeRebooting))
	})
	used := lo.CountBy(counted, func(peer machine) bool {
		return history.Deleting(peer.claim) || peer.is(karpv1.ConditionTypeDisruptionReason) || peer.is(karpv1.ConditionTypeRebooting) ||
			!peer.ready() && reason != karpv1.DisruptionReasonUnhealthy
	})
	switch allowed := m.pool.MustGetAllowedDisruptions(stopped{at: v.Now}, len(counted), reason); {
	case allowed == 0:
		return fmt.Sprintf("the budget for %s is 0", reason)
	case used >= allowed:
		return fmt.Sprintf("the budget for %s is %d, and used up by nodes that are being disrupted%s", reason, allowed,
			lo.Ternary(reason == karpv1.DisruptionReasonUnhealthy, "", " or are not Ready"))
	}
	return ""
}

func vetoed(m machine, annotation string) string {
	return lo.Ternary(m.annotated(annotation), "it has the annotation "+annotation, "")
}

// unbounded is the obstacle of pods that only a bound on the drain overrides.
func (v *view) unbounded(m machine, bounded bool) string {
	blocker := v.podBlocker(m)
	return lo.Ternary(bounded || blocker == "", "", blocker+", and no terminationGracePeriod bounds the drain")
}

func (v *view) podBlocker(m machine) string {
	clock := stopped{at: v.Now}
	for _, pod := range m.pods {
		if !podutil.IsDisruptable(pod, clock, mute{}) {
			return fmt.Sprintf("the pod %s/%s has the annotation %s", pod.Namespace, pod.Name, karpv1.DoNotDisruptAnnotationKey)
		}
	}
	switch budgets, evictable := v.PDBs.CanEvictPods(m.pods, clock, mute{}); {
	case evictable:
		return ""
	case len(budgets) > 1:
		return fmt.Sprintf("one of its pods is under several PodDisruptionBudgets, %v", budgets)
	default:
		return fmt.Sprintf("the PodDisruptionBudget %s allows no eviction", budgets[0])
	}
}

// mute is an event recorder for Karpenter's functions.
type mute struct{}

func (mute) Publish(...events.Event) {}

// repeatedWithin is how soon Karpenter writes an event again if it still holds: its time for dropping duplicates, and
// a few rounds of its loop.
var repeatedWithin = map[string]time.Duration{
	events.DisruptionBlocked: 2*time.Minute + 30*time.Second,
	events.Unconsolidatable:  15*time.Minute + 30*time.Second,
}

// overtaken are the words of events whose cause the objects would show if it still held, or which lasts only seconds.
var overtaken = []string{
	"annotation", "pdb", "isn't initialized", "marked for deletion", "is rebooting", "is nominated", "associated node",
	"nodepool not found", "required label", "repair requires", "consolidation disabled", "policy whenempty",
}

// currentEvent is Karpenter's latest word on a machine, unless that is known to be out of date.
func (v *view) currentEvent(m machine, reason string, notBefore time.Time) (corev1.Event, bool) {
	about := lo.Filter(v.Events, func(event corev1.Event, _ int) bool {
		return event.Reason == reason && (event.InvolvedObject.UID == m.claim.UID || event.InvolvedObject.UID == m.node.UID)
	})
	latest := lo.LatestBy(about, func(event corev1.Event) time.Time { return event.LastTimestamp.Time })
	message := strings.ToLower(latest.Message)
	if strings.Contains(message, "uninitialized") { // it waited for another node, which may be up by now
		for _, peer := range v.machines {
			if peer.claim != nil && peer.is(karpv1.ConditionTypeInitialized) {
				notBefore = lo.Latest(notBefore, peer.condition(karpv1.ConditionTypeInitialized).LastTransitionTime.Time)
			}
		}
	}
	return latest, len(about) > 0 &&
		!latest.LastTimestamp.Time.Before(lo.Latest(notBefore, v.Now.Add(-repeatedWithin[reason]))) &&
		!lo.SomeBy(overtaken, func(words string) bool { return strings.Contains(message, words) })
}
