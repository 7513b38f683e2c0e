package answer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

func (e Evidence) nodes() report.Nodes {
	nodes := report.Nodes{Approximate: e.Prices == "", Replaced: []report.Replaced{}, Levels: []report.Level{{}}}
	changes := e.History.Nodes().Where(func(node *corev1.Node) bool { return node.Labels[karpv1.NodePoolLabelKey] != "" })
	ready, all := changes.Counts(history.Ready), changes.Counts(history.Exists)
	for i, change := range changes {
		nodes.Levels = level(nodes.Levels, report.Level{At: e.since(change.At), Ready: ready[i+1], Of: all[i+1]})
	}
	nodes.AtStart, nodes.AtEnd = nodes.Levels[0].Of, all[len(changes)]
	nodes.Peak = lo.Max(lo.Map(nodes.Levels, func(l report.Level, _ int) int { return l.Of }))
	nodes.Types = lo.CountValuesBy(changes.Until(history.Exactly("", e.Start)).Current(), func(node *corev1.Node) string {
		return node.Labels[corev1.LabelInstanceTypeStable]
	})

	faults := e.History.Faults().Ever()
	for _, m := range e.History.Machines() {
		deleted := m.Deleted()
		switch {
		case !deleted.Happened() || deleted.At.Before(e.Start):
		case !m.Initialized().Happened():
			nodes.FailedLaunches++
		default:
			reason, detail := e.whyDeleted(m, faults)
			nodes.Replaced = append(nodes.Replaced, report.Replaced{
				At: e.since(deleted.At), Name: m.NodeName(), NodePool: m.Claim().Labels[karpv1.NodePoolLabelKey], Reason: reason, Detail: detail,
			})
		}
	}
	slices.SortStableFunc(nodes.Replaced, func(a, b report.Replaced) int { return cmp.Compare(a.At, b.At) })
	return nodes
}

// whyDeleted has to infer the causes for which Karpenter records no reason.
func (e Evidence) whyDeleted(m history.Machine, faults []*fault.Fault) (reason, detail string) {
	deleted := m.Deleted()
	claim := m.ClaimChanges().Since(deleted)[0].Object
	hit := func(t fault.Type) bool {
		return lo.SomeBy(faults, func(f *fault.Fault) bool {
			return f.Spec.Type == t && lo.SomeBy(f.Status.Hits, func(hit fault.Hit) bool { return hit.NodeClaim == m.Name && !hit.At.After(deleted.At) })
		})
	}
	settings, _ := e.History.ControllerAt(deleted.At)
	unhealthy := func(at history.Moment) string {
		matches := rules.Matches(settings, cmp.Or(m.NodeChanges().Until(at).Last(), m.Node(), &corev1.Node{}))
		return strings.Trim(diagnose.Stated(lo.FirstOrEmpty(matches).Condition), "=")
	}
	chosen, expiry := history.ClaimCondition(claim, karpv1.ConditionTypeDisruptionReason), claim.Spec.ExpireAfter.Duration
	switch {
	case hit(fault.Vanishes):
		return "InstanceLost", ""
	case hit(fault.Interrupted):
		return "Interrupted", ""
	case expiry != nil && !claim.CreationTimestamp.Add(*expiry).After(deleted.At):
		return "Expired", ""
	case chosen.Status == metav1.ConditionTrue && chosen.Reason == string(karpv1.DisruptionReasonDrifted):
		return chosen.Reason, history.ClaimCondition(claim, karpv1.ConditionTypeDrifted).Reason
	case chosen.Status == metav1.ConditionTrue && chosen.Reason == string(karpv1.DisruptionReasonUnhealthy):
		return chosen.Reason, cmp.Or(unhealthy(m.Disrupted()), unhealthy(deleted))
	case chosen.Status == metav1.ConditionTrue:
		return chosen.Reason, ""
	case history.ClaimCondition(claim, karpv1.ConditionTypeRebooting).Status != "" && unhealthy(deleted) != "":
		return "RebootFailed", unhealthy(deleted)
	case rules.Legacy(settings) && unhealthy(deleted) != "":
		return string(karpv1.DisruptionReasonUnhealthy), unhealthy(deleted)
	case e.History.NodePools().Named(claim.Labels[karpv1.NodePoolLabelKey]).First("", func(p *karpv1.NodePool) bool { return p.Spec.Replicas != nil }).Happened():
		return "ScaledDown", ""
	}
	return "Deleted", unhealthy(deleted)
}

// cost pays for an instance from its launch until its NodeClaim is gone.
func (e Evidence) cost() *report.Cost {
	if e.Prices == "" {
		return nil
	}
	cost := &report.Cost{Prices: e.Prices}
	for _, m := range e.History.Machines() {
		price, _ := strconv.ParseFloat(m.Claim().Labels[kwokv1.NodeViewerLabelKey], 64) // one that never launched has none
		from, to := m.Launched().At, lo.CoalesceOrEmpty(m.ClaimChanges().Gone("").At, e.End.Add(time.Second))
		cost.Total += price * max(lo.Earliest(to, e.Lifted).Sub(lo.Latest(from, e.Start)).Hours(), 0)
		if !from.After(e.Start) && to.After(e.Start) {
			cost.PerHourAtStart += price
		}
		if to.After(e.End) {
			cost.PerHourAtEnd += price
		}
	}
	return cost
}

func (e Evidence) steps() []report.Step {
	faults := lo.KeyBy(e.History.Faults().Ever(), (*fault.Fault).GetName)
	return lo.Map(e.Actions, func(action Action, i int) report.Step {
		step := report.Step{At: e.since(action.At), Name: action.Name, Edit: action.Edit}
		if f := faults[action.Name]; action.Fault && f != nil {
			step.Fault, step.Effect, step.Missed = string(f.Spec.Type), diagnose.Effect(f), len(f.Status.Hits) == 0
		}
		if action.Edit {
			next, _ := lo.Find(e.Actions[i+1:], func(later Action) bool { return later.Edit })
			step.Effect = e.effectOfEdit(action.At, lo.CoalesceOrEmpty(next.At, e.End))
		}
		return step
	})
}

// effectOfEdit credits an edit with all that began before the next one.
func (e Evidence) effectOfEdit(from, to time.Time) string {
	during := func(moment history.Moment) bool { return !moment.At.Before(from) && moment.At.Before(to) }
	machines := e.History.Machines()
	drifted := lo.Filter(machines, func(m history.Machine, _ int) bool { return during(m.Drifted()) })
	replaced := lo.CountBy(drifted, func(m history.Machine) bool { return m.Deleted().Happened() })
	removed := lo.CountBy(machines, func(m history.Machine) bool {
		return during(m.Deleted()) && m.Initialized().Happened() && !m.Drifted().Happened()
	})
	launched := lo.CountBy(machines, func(m history.Machine) bool { return during(m.Created()) && m.Initialized().Happened() })
	return fmt.Sprintf("%s drifted and %d of them went; %d more went, and %d came", report.Count(len(drifted), "node"), replaced, removed, launched)
}
