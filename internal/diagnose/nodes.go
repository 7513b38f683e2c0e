package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// Holdup is a node for which something is due or under way.
type Holdup struct {
	// NodeClaim is the same throughout its life. Name is the Node's, once there is one.
	NodeClaim, Name string
	Cause
	// Sound is set if the node works, and only waits for drift or consolidation.
	Sound bool
}

// Holdups leave out the nodes that are as they should be, and those whose condition is still tolerated.
func (v *View) Holdups() []Holdup {
	return lo.FilterMap(v.machines, func(m machine, _ int) (Holdup, bool) {
		if m.claim == nil {
			return Holdup{}, false
		}
		holdup := Holdup{NodeClaim: m.claim.Name, Name: m.name(), Cause: cmp.Or(v.happening(m), v.starting(m))}
		if holdup.Found() || lo.FirstOrEmpty(v.matches(m)).Due.After(v.Now) {
			return holdup, holdup.Found()
		}
		if holdup.Cause = v.repair(m); !holdup.Found() {
			holdup.Cause, holdup.Sound = v.drift(m), true
		}
		if !holdup.Found() && m.is(karpv1.ConditionTypeConsolidatable) && m.empty() {
			holdup.Cause = v.consolidation(m).within("empty, and %s")
		}
		return holdup, holdup.Found()
	})
}

// causes say what is happening to a machine, or else why it is not repaired, replaced for drift, or consolidated.
func (v *View) causes(m machine) []Cause {
	if happening := v.happening(m); happening.Found() {
		return []Cause{happening}
	}
	return lo.Compact([]Cause{v.starting(m), v.repair(m), v.drift(m), v.consolidation(m)})
}

// unlessDown is for what only Karpenter can move on. Whatever else is in the way does not matter while it is down.
func (v *View) unlessDown(cause Cause) Cause { return cmp.Or(down.when(v.Down), cause) }

// happening finds nothing for a machine that has registered and is being left alone.
func (v *View) happening(m machine) Cause {
	why := ""
	if m.is(karpv1.ConditionTypeDisruptionReason) {
		why = " as " + m.condition(karpv1.ConditionTypeDisruptionReason).Reason
	}
	switch {
	case m.claim == nil:
		return Cause{Other, "has no NodeClaim"}
	case history.Deleting(m.claim):
		return v.unlessDown(v.removal(m)).within("being removed%s, for %s: %s", why, v.age(m.claim.DeletionTimestamp.Time))
	case m.is(karpv1.ConditionTypeRebooting):
		return v.waitingFor(m, karpv1.ConditionTypeRebooting, UnhealthyNode).within("being rebooted: %s")
	case why != "":
		return v.unlessDown(Cause{FailingReplacements, "any replacement must be ready first"}).within("being disrupted%s: %s", why)
	case !m.is(karpv1.ConditionTypeLaunched):
		return v.waitingFor(m, karpv1.ConditionTypeLaunched, cmp.Or(v.cloudErrors(fault.Create).Kind, FailingReplacements)).within("not launched: %s")
	case m.node == nil || !m.is(karpv1.ConditionTypeRegistered):
		return v.waitingFor(m, karpv1.ConditionTypeRegistered, FailingReplacements).within("not registered: %s")
	}
	return Cause{}
}

func (v *View) starting(m machine) Cause {
	return v.waitingFor(m, karpv1.ConditionTypeInitialized, FailingReplacements).within("starting: %s").when(!m.is(karpv1.ConditionTypeInitialized))
}

func (v *View) waitingFor(m machine, conditionType string, kind Kind) Cause {
	condition := m.condition(conditionType)
	return v.unlessDown(Cause{kind, cmp.Or(condition.Message, condition.Reason, "Karpenter has not said why")})
}

func (v *View) removal(m machine) Cause {
	switch {
	case m.is(karpv1.ConditionTypeInstanceTerminating) || m.node == nil:
		return cmp.Or(v.cloudErrors(fault.Delete), Cause{Other, "its instance is shutting down"})
	case !m.is(karpv1.ConditionTypeDrained):
		return cmp.Or(v.podBlocker(m).within("draining; %s"), Cause{Other, "draining"})
	case !m.is(karpv1.ConditionTypeVolumesDetached):
		return Cause{Volume, "its volumes are detaching"}
	}
	return Cause{Other, "drained"}
}

// matches counts each toleration anew from the end of a reboot.
func (v *View) matches(m machine) []rules.Match {
	matches := rules.Matches(v.Settings, m.node)
	if rebooted := m.condition(karpv1.ConditionTypeRebooting); rebooted.Status == metav1.ConditionFalse && !rules.Legacy(v.Settings) {
		for i, match := range matches {
			matches[i].Due = lo.Latest(match.Due, rebooted.LastTransitionTime.Add(match.Policy.Toleration))
		}
		slices.SortStableFunc(matches, func(a, b rules.Match) int { return a.Due.Compare(b.Due) })
	}
	return matches
}

// repair finds nothing for a healthy node.
func (v *View) repair(m machine) Cause {
	matches, unhealthy := v.matches(m), strings.Join(unhealthyConditions(m.node), " or ")
	if len(matches) == 0 {
		unmatched := Cause{NoRepair, "no repair policy matches " + unhealthy}
		return cmp.Or(down.when(v.Down && len(v.Settings.Repairs) == 0), unmatched).within("not repaired: %s").when(unhealthy != "")
	}
	first, condition := matches[0], Stated(matches[0].Condition)
	if on, set := v.Settings.FeatureGates["NodeRepair"]; set && !on {
		return Because(NoRepair, "not repaired: it has %s, but the feature gate NodeRepair is off", condition)
	}
	obstacles := v.breaker(m)
	if !rules.Legacy(v.Settings) {
		bounded := lo.SomeBy(matches, func(match rules.Match) bool { return match.Policy.DrainBound != nil })
		obstacles = all(obstacles, annotated(m, karpv1.DoNotRepairAnnotationKey, DoNotRepair), v.unbounded(m).when(!bounded),
			v.commonObstacles(m, karpv1.DisruptionReasonUnhealthy))
	}
	if left := first.Due.Sub(v.Now); left > 0 {
		tolerated := Because(UnhealthyNode, "%s is tolerated for %s more, of %s", condition, span(left), span(first.Policy.Toleration))
		return all(tolerated, obstacles).within("not repaired: %s")
	}
	return v.explain(m, obstacles, condition+" has been due for repair", first.Due, events.DisruptionBlocked).within("not repaired: %s")
}

// drift finds nothing for a node that has not drifted.
func (v *View) drift(m machine) Cause {
	drifted := m.condition(karpv1.ConditionTypeDrifted)
	if drifted.Status != metav1.ConditionTrue {
		return Cause{}
	}
	obstacles := all(v.unbounded(m), annotated(m, karpv1.DoNotDisruptAnnotationKey, DoNotDisrupt), v.commonObstacles(m, karpv1.DisruptionReasonDrifted),
		Cause{FailingReplacements, "it is not initialized"}.when(!m.is(karpv1.ConditionTypeInitialized)))
	return v.explain(m, obstacles, "it has been drifted ("+drifted.Reason+")", drifted.LastTransitionTime.Time, events.DisruptionBlocked).
		within("not replaced for drift: %s")
}

// consolidation finds nothing for a node that is still starting.
func (v *View) consolidation(m machine) Cause {
	pool := lo.FromPtr(m.pool).Spec
	switch {
	case !m.is(karpv1.ConditionTypeInitialized):
		return Cause{}
	case m.pool == nil:
		return noPool.within("not consolidated: %s")
	case pool.Replicas != nil:
		return Cause{Other, "not consolidated: its NodePool is static"}
	case pool.Disruption.ConsolidateAfter.Duration == nil:
		return Cause{Other, "not consolidated: consolidateAfter is Never"}
	case pool.Disruption.ConsolidationPolicy == karpv1.ConsolidationPolicyWhenEmpty && !m.empty():
		return Cause{Other, "not consolidated: it has pods, and the consolidationPolicy is WhenEmpty"}
	}
	reason := karpv1.DisruptionReasonUnderutilized
	if m.empty() {
		reason = karpv1.DisruptionReasonEmpty
	}
	quietSince := cmp.Or(m.claim.Status.LastPodEventTime, m.condition(karpv1.ConditionTypeInitialized).LastTransitionTime)
	due := quietSince.Add(*pool.Disruption.ConsolidateAfter.Duration)
	obstacles := all(v.podBlocker(m), annotated(m, karpv1.DoNotDisruptAnnotationKey, DoNotDisrupt), v.commonObstacles(m, reason),
		Because(Other, "consolidateAfter has %s to go", span(due.Sub(v.Now))).when(due.After(v.Now)))
	return v.explain(m, obstacles, "it has been a candidate", due, events.Unconsolidatable).within("not consolidated: %s")
}

// explain gives the obstacles or, if the objects show none, what Karpenter has said since the node became eligible.
func (v *View) explain(m machine, obstacles Cause, eligible string, since time.Time, eventReason string) Cause {
	unexplained := Because(Other, "%s for %s, and Karpenter has given no current reason", eligible, v.age(since))
	return v.unlessDown(cmp.Or(obstacles, v.said(m, eventReason, since), unexplained))
}

// unhealthyConditions are those that look so, whatever the policies say.
func unhealthyConditions(node *corev1.Node) []string {
	return lo.FilterMap(node.Status.Conditions, func(c corev1.NodeCondition, _ int) (string, bool) {
		return Stated(c), (c.Type == corev1.NodeReady) != (c.Status == corev1.ConditionTrue)
	})
}

// Stated writes a condition as in Ready=False.
func Stated(c corev1.NodeCondition) string { return fmt.Sprintf("%s=%s", c.Type, c.Status) }
