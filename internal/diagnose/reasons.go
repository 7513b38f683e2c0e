package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules/repair"
)

// reasons says what is happening to a machine, or else why it is not repaired, replaced for drift, or consolidated.
func (v *view) reasons(m machine) []string {
	if happening := v.happening(m); happening != "" {
		return []string{happening}
	}
	var reasons []string
	if m.condition(karpv1.ConditionTypeInitialized).Status != metav1.ConditionTrue {
		reasons = append(reasons, "starting: "+waitingFor(m, karpv1.ConditionTypeInitialized))
	}
	if v.Settings == nil {
		return append(reasons, "not disrupted: Karpenter is not running")
	}
	for _, question := range []lo.Tuple2[string, string]{
		{A: "not repaired: ", B: v.repair(m)}, {A: "not replaced for drift: ", B: v.drift(m)}, {A: "not consolidated: ", B: v.consolidation(m)},
	} {
		if question.B != "" {
			reasons = append(reasons, question.A+question.B)
		}
	}
	return reasons
}

// happening is empty for a machine that has registered and is being left alone.
func (v *view) happening(m machine) string {
	if m.claim == nil {
		return "has no NodeClaim"
	}
	why := ""
	if m.is(karpv1.ConditionTypeDisruptionReason) {
		why = " as " + m.condition(karpv1.ConditionTypeDisruptionReason).Reason
	}
	switch {
	case history.Deleting(m.claim):
		return fmt.Sprintf("being removed%s, for %s: %s", why, v.age(m.claim.DeletionTimestamp.Time), v.holdingUp(m))
	case m.is(karpv1.ConditionTypeRebooting):
		return "being rebooted: " + waitingFor(m, karpv1.ConditionTypeRebooting)
	case why != "":
		return "being disrupted" + why + ": any replacement must be ready first"
	case !m.is(karpv1.ConditionTypeLaunched):
		return "not launched: " + waitingFor(m, karpv1.ConditionTypeLaunched)
	case m.node == nil || !m.is(karpv1.ConditionTypeRegistered):
		return "not registered: " + waitingFor(m, karpv1.ConditionTypeRegistered)
	}
	return ""
}

func waitingFor(m machine, conditionType string) string {
	condition := m.condition(conditionType)
	return cmp.Or(condition.Message, condition.Reason, "Karpenter has not said why")
}

func (v *view) holdingUp(m machine) string {
	switch {
	case m.is(karpv1.ConditionTypeInstanceTerminating) || m.node == nil:
		return "its instance is shutting down"
	case !m.is(karpv1.ConditionTypeDrained):
		return strings.Join(lo.Compact([]string{"draining", v.podBlocker(m)}), "; ")
	case !m.is(karpv1.ConditionTypeVolumesDetached):
		return "its volumes are detaching"
	}
	return "drained"
}

// repair is empty for a healthy node.
func (v *view) repair(m machine) string {
	matches := v.rules.Matches(m.node)
	if len(matches) == 0 {
		if sick := ailments(m.node); len(sick) > 0 {
			return "no repair policy matches " + strings.Join(sick, " or ")
		}
		return ""
	}
	if rebooted := m.condition(karpv1.ConditionTypeRebooting); rebooted.Status == metav1.ConditionFalse && !v.rules.Legacy {
		for i := range matches {
			matches[i].Since = lo.Latest(matches[i].Since, rebooted.LastTransitionTime.Time)
		}
	}
	first := lo.EarliestBy(matches, repair.Match.Due)
	ailment := stated(first.Condition)
	if on, set := v.Settings.FeatureGates["NodeRepair"]; set && !on {
		return "it has " + ailment + ", but the feature gate NodeRepair is off"
	}

	var obstacles []string
	if left := first.Due().Sub(v.Now); left > 0 {
		obstacles = append(obstacles, fmt.Sprintf("%s is tolerated for %s more, of %s", ailment, span(left), span(first.Policy.Toleration)))
	}
	obstacles = append(obstacles, v.breaker(m))
	if !v.rules.Legacy {
		bounded := m.claim.Spec.TerminationGracePeriod != nil ||
			lo.SomeBy(matches, func(match repair.Match) bool { return match.Policy.DrainBound != nil })
		obstacles = append(obstacles, vetoed(m, karpv1.DoNotRepairAnnotationKey), v.unbounded(m, bounded))
		obstacles = append(obstacles, v.commonObstacles(m, karpv1.DisruptionReasonUnhealthy)...)
	}
	return v.explain(m, obstacles, ailment+" has been due for repair", first.Due(), events.DisruptionBlocked)
}

// drift is empty for a node that has not drifted.
func (v *view) drift(m machine) string {
	drifted := m.condition(karpv1.ConditionTypeDrifted)
	if drifted.Status != metav1.ConditionTrue {
		return ""
	}
	obstacles := append(v.commonObstacles(m, karpv1.DisruptionReasonDrifted),
		vetoed(m, karpv1.DoNotDisruptAnnotationKey), v.unbounded(m, m.claim.Spec.TerminationGracePeriod != nil),
		lo.Ternary(m.is(karpv1.ConditionTypeInitialized), "", "it is not initialized"))
	return v.explain(m, obstacles, "it has been drifted ("+drifted.Reason+")", drifted.LastTransitionTime.Time, events.DisruptionBlocked)
}

// consolidation is empty for a node that is still starting.
func (v *view) consolidation(m machine) string {
	if !m.is(karpv1.ConditionTypeInitialized) {
		return ""
	}
	if m.pool == nil {
		return noPool
	}
	disruption, empty := m.pool.Spec.Disruption, !lo.SomeBy(m.pods, podutil.IsReschedulable)
	switch {
	case m.pool.Spec.Replicas != nil:
		return "its NodePool is static"
	case disruption.ConsolidateAfter.Duration == nil:
		return "consolidateAfter is Never"
	case disruption.ConsolidationPolicy == karpv1.ConsolidationPolicyWhenEmpty && !empty:
		return "it has pods, and the consolidationPolicy is WhenEmpty"
	}

	quietSince := lo.CoalesceOrEmpty(m.claim.Status.LastPodEventTime, m.condition(karpv1.ConditionTypeInitialized).LastTransitionTime)
	due := quietSince.Add(*disruption.ConsolidateAfter.Duration)
	obstacles := []string{
		lo.Ternary(due.After(v.Now), "consolidateAfter has "+span(due.Sub(v.Now))+" to go", ""),
		vetoed(m, karpv1.DoNotDisruptAnnotationKey), v.podBlocker(m),
	}
	obstacles = append(obstacles, v.commonObstacles(m, lo.Ternary(empty, karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonUnderutilized))...)
	return v.explain(m, obstacles, "it has been a candidate", due, events.Unconsolidatable)
}

// explain gives the obstacles or, if the objects show none, what Karpenter has said since the node became eligible.
func (v *view) explain(m machine, obstacles []string, eligible string, since time.Time, eventReason string) string {
	if obstacles = lo.Compact(obstacles); len(obstacles) > 0 {
		return strings.Join(obstacles, "; ")
	}
	if event, found := v.currentEvent(m, eventReason, since); found {
		return fmt.Sprintf("Karpenter said %s ago: %s", v.age(event.LastTimestamp.Time), event.Message)
	}
	return fmt.Sprintf("%s for %s, and Karpenter has given no current reason", eligible, v.age(since))
}

func (v *view) breaker(m machine) string {
	pool := m.label(karpv1.NodePoolLabelKey)
	peers := lo.Filter(lo.ToSlicePtr(v.Nodes), func(node *corev1.Node, _ int) bool {
		return pool == "" || node.Labels[karpv1.NodePoolLabelKey] == pool
	})
	unhealthy := lo.CountBy(peers, func(node *corev1.Node) bool { return len(v.rules.Matches(node)) > 0 })
	most := int(math.Ceil(float64(len(peers)*repair.BreakerPercent) / 100))
	if unhealthy <= most {
		return ""
	}
	return fmt.Sprintf("the breaker has tripped, with %d of %d nodes unhealthy where it allows %d", unhealthy, len(peers), most)
}

// ailments are the conditions that look unhealthy, whatever the policies say.
func ailments(node *corev1.Node) []string {
	return lo.FilterMap(node.Status.Conditions, func(c corev1.NodeCondition, _ int) (string, bool) {
		return stated(c), (c.Type == corev1.NodeReady) != (c.Status == corev1.ConditionTrue)
	})
}

func stated(c corev1.NodeCondition) string { return fmt.Sprintf("%s=%s", c.Type, c.Status) }
