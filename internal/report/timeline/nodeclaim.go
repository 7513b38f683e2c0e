package timeline

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// NodeClaim is the life of one, from its launch until it is gone.
type NodeClaim struct {
	Name   string  `json:"name"`
	Pool   string  `json:"pool"`
	Phases []Phase `json:"phases"`
}

// Phase lasts until the next one.
type Phase struct {
	At     float64 `json:"at"`
	State  State   `json:"state"`
	Reason string  `json:"reason,omitempty"`
}

// State is where a NodeClaim is in its life.
type State string

// The states. Where several apply, the later one is shown.
const (
	Launching  State = "launching"
	Registered State = "registered"
	Ready      State = "ready"
	Unhealthy  State = "unhealthy"
	Disrupted  State = "disrupted"
	Draining   State = "draining"
	Gone       State = "gone"
)

func (t *Timeline) addNodeClaim(h *history.History, machine history.Machine) {
	claims, nodes := machine.ClaimChanges(), machine.NodeChanges()
	addChanges(t, machine.Name, "NodeClaim", claims)
	addChanges(t, machine.Name, "Node", nodes)

	drawn := NodeClaim{Name: machine.Name, Pool: machine.Claim().Labels[karpv1.NodePoolLabelKey]}
	var claim history.Change[*karpv1.NodeClaim]
	var node *corev1.Node
	for len(claims)+len(nodes) > 0 {
		var at time.Time
		if len(nodes) == 0 || claim.Object == nil || (len(claims) > 0 && !claims[0].At.After(nodes[0].At)) {
			at, claim, claims = claims[0].At, claims[0], claims[1:]
		} else {
			at, node, nodes = nodes[0].At, nodes[0].Object, nodes[1:]
		}
		settings, _ := h.ControllerAt(at)
		state, reason := stateOf(claim, node, settings)
		if last := lo.LastOr(drawn.Phases, Phase{At: t.From}); last.State != state || last.Reason != reason {
			drawn.Phases = append(drawn.Phases, Phase{At: max(t.since(at), last.At), State: state, Reason: reason})
		}
	}
	t.NodeClaims = append(t.NodeClaims, drawn)
}

func stateOf(change history.Change[*karpv1.NodeClaim], node *corev1.Node, settings provider.Settings) (State, string) {
	claim := change.Object
	is := func(condition string) bool { return history.ClaimIs(claim, condition) }
	reason := ""
	if is(karpv1.ConditionTypeDisruptionReason) {
		reason = history.ClaimCondition(claim, karpv1.ConditionTypeDisruptionReason).Reason
	}
	condition, unhealthy := lo.Find(lo.FromPtr(node).Status.Conditions, func(c corev1.NodeCondition) bool {
		if c.Type == corev1.NodeReady { // every node boots unready
			return c.Status != corev1.ConditionTrue && is(karpv1.ConditionTypeInitialized)
		}
		return slices.ContainsFunc(rules.Matches(settings, node), func(match rules.Match) bool { return match.Condition.Type == c.Type })
	})
	switch {
	case change.Gone:
		return Gone, ""
	case history.Deleting(claim):
		return Draining, reason
	case reason != "":
		return Disrupted, reason
	case unhealthy:
		return Unhealthy, string(condition.Type) + "=" + string(condition.Status)
	case is(karpv1.ConditionTypeInitialized) && is(karpv1.ConditionTypeDrifted):
		return Ready, "Drifted"
	case is(karpv1.ConditionTypeInitialized):
		return Ready, ""
	case is(karpv1.ConditionTypeRegistered):
		return Registered, ""
	default:
		return Launching, ""
	}
}
