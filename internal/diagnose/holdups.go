package diagnose

import (
	"strings"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-sawhorse/sawhorse/internal/rules/repair"
)

// Holdup is a node for which something is due or under way.
type Holdup struct {
	// NodeClaim is the same throughout its life. Name is the Node's, once there is one.
	NodeClaim, Name string
	// Reason is one of those that Write prints.
	Reason string
	// Sound is set if the node works, and only waits for drift or consolidation.
	Sound bool
}

// Holdups leave out the nodes that are as they should be, and those whose ailment is still tolerated.
func (s *Snapshot) Holdups() ([]Holdup, error) {
	v, err := s.view()
	if err != nil {
		return nil, err
	}
	return lo.FilterMap(v.machines, func(m machine, _ int) (Holdup, bool) {
		if m.claim == nil {
			return Holdup{}, false
		}
		reason, sound := v.holdup(m)
		return Holdup{NodeClaim: m.claim.Name, Name: m.name(), Reason: strings.Join(strings.Fields(reason), " "), Sound: sound}, reason != ""
	}), nil
}

func (v *view) holdup(m machine) (reason string, sound bool) {
	if happening := v.happening(m); happening != "" {
		return happening, false
	}
	if !m.is(karpv1.ConditionTypeInitialized) {
		return "starting: " + waitingFor(m, karpv1.ConditionTypeInitialized), false
	}
	matches := v.rules.Matches(m.node)
	if len(matches) > 0 && lo.EveryBy(matches, func(match repair.Match) bool { return match.Due().After(v.Now) }) {
		return "", false
	}
	if why := v.repair(m); why != "" {
		return "not repaired: " + why, false
	}
	if why := v.drift(m); why != "" {
		return "not replaced for drift: " + why, true
	}
	if m.condition(karpv1.ConditionTypeConsolidatable).Status == metav1.ConditionTrue && !lo.SomeBy(m.pods, podutil.IsReschedulable) {
		return "empty, and not consolidated: " + v.consolidation(m), true
	}
	return "", false
}
