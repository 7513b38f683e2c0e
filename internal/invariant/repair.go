package invariant

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules/repair"
)

// regime is how one run of the controller repairs nodes.
type regime struct {
	repair.Rules
	running span
	// breakers are by pool. That of no pool covers the whole cluster.
	breakers map[string]*breaker
}

type breaker struct{ nodes, unhealthy tally }

func judgeRepairs(r *record) Verdict {
	var verdict Verdict
	regimes, err := r.regimes()
	if err != nil {
		return Verdict{NotJudged: err.Error()}
	}
	for _, m := range r.machines {
		judge := func(at time.Time, legacy bool) {
			// Just after a restart, the repair may be that of either run.
			possible := lo.Filter(regimes, func(g regime, _ int) bool {
				return g.Legacy == legacy && spans{g.running}.shifted(0, history.Skew).contain(at)
			})
			if legacy && len(possible) == 0 {
				return // a provider may set a deadline too
			}
			if !slices.ContainsFunc(possible, func(g regime) bool { return len(g.Policies) > 0 }) {
				verdict.NotJudged = "a node was repaired, and the repair policies of that time are not known"
				return
			}
			objections := lo.Map(possible, func(g regime, _ int) string { return r.objection(g, m, at) })
			if !slices.Contains(objections, "") {
				verdict.accuse(at, "%s was repaired %s", m.name, objections[0])
			}
		}
		for _, choice := range m.choices() {
			if reasonOf(choice.Object) == karpv1.DisruptionReasonUnhealthy {
				judge(choice.At, false)
			}
		}
		// Legacy repair gives no reason, and shows as a deadline on a NodeClaim that is yet to be deleted.
		for _, change := range m.claim.onsets(func(claim *karpv1.NodeClaim) bool { return deadlineOf(claim).Before(forever) }) {
			if history.Staying(change.Object) && !chosen(change.Object) && !r.edited("NodeClaim", m.name, change.At) {
				judge(change.At, true)
			}
		}
	}
	return verdict
}

func (r *record) regimes() ([]regime, error) {
	var regimes []regime
	for _, mark := range slices.Concat(r.marks[history.Began], r.marks[history.ControllerStarted]) {
		rules, err := repair.RulesOf(lo.FromPtr(mark.Settings))
		if err != nil {
			return nil, err
		}
		g := regime{Rules: rules, running: span{mark.At, forever}, breakers: map[string]*breaker{}}
		if len(regimes) > 0 {
			regimes[len(regimes)-1].running.to = mark.At
		}
		regimes = append(regimes, g)
	}
	return regimes, nil
}

// objection says what was wrong with a repair at that time, if anything.
func (r *record) objection(g regime, m machine, at time.Time) string {
	due := forever
	for _, node := range m.node.states(r.view(at)) {
		due = lo.Earliest(due, g.due(node))
	}
	switch {
	case due.Equal(forever):
		return "though its Node matched no repair policy"
	case due.After(at.Add(history.Skew)):
		return "before its toleration ended at " + clock(due)
	}
	b := r.breaker(g, m.pool)
	if unhealthy, nodes := b.unhealthy.at(at), b.nodes.at(at); unhealthy > percentOf(repair.BreakerPercent, nodes) {
		return fmt.Sprintf("past the breaker: %d of at most %d Nodes were unhealthy", unhealthy, nodes)
	}
	return ""
}

// due is when a Node in that state may be repaired, or forever.
func (g regime) due(node *corev1.Node) time.Time {
	due := forever
	for _, match := range g.Matches(node) {
		due = lo.Earliest(due, match.Due())
	}
	return due
}

func (r *record) breaker(g regime, pool string) *breaker {
	if b, known := g.breakers[pool]; known {
		return b
	}
	b := &breaker{}
	member := func(node *corev1.Node) bool { return pool == "" || node.Labels[karpv1.NodePoolLabelKey] == pool }
	for _, node := range r.nodes {
		present := r.possibly(node.while(member))
		if launched := r.byInstance[node.last().Spec.ProviderID]; len(launched) > 0 {
			present = present.and(launched[0].born())
		}
		b.nodes.add(present, 1)
		b.unhealthy.add(r.surely(node.while(func(node *corev1.Node) bool { return member(node) && g.due(node).Before(forever) })), 1)
	}
	g.breakers[pool] = b
	return b
}

// deadlineOf is when Karpenter means to have drained a node, or forever.
func deadlineOf(claim *karpv1.NodeClaim) time.Time {
	deadline, err := time.Parse(time.RFC3339, claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey])
	return lo.Ternary(err == nil, deadline, forever)
}
