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
	"k8s.io/apimachinery/pkg/util/sets"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules/repair"
)

func (e Evidence) nodes() report.Nodes {
	nodes := report.Nodes{Approximate: e.Prices == "", Replaced: []report.Replaced{}, Levels: []report.Level{{}}}
	ready, all := sets.New[string](), sets.New[string]()
	for _, change := range e.History.Nodes() {
		node := change.Object
		ready.Delete(node.Name)
		if all.Delete(node.Name); !change.Gone && node.Labels[karpv1.NodePoolLabelKey] != "" {
			if all.Insert(node.Name); history.NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue {
				ready.Insert(node.Name)
			}
		}
		nodes.Levels = level(nodes.Levels, report.Level{At: e.since(change.At), Ready: ready.Len(), Of: all.Len()})
	}
	nodes.AtStart, nodes.AtEnd = nodes.Levels[0].Of, all.Len()
	nodes.Peak = lo.Max(lo.Map(nodes.Levels, func(l report.Level, _ int) int { return l.Of }))
	nodes.Types = lo.CountValues(lo.FilterMap(e.History.Nodes().Until(history.Exactly("", e.Start)).Current(), func(node *corev1.Node, _ int) (string, bool) {
		return node.Labels[corev1.LabelInstanceTypeStable], node.Labels[karpv1.NodePoolLabelKey] != ""
	}))

	struck := e.struck()
	for _, m := range e.History.Machines() {
		deleted := m.Deleted()
		switch {
		case !deleted.Happened() || deleted.At.Before(e.Start):
		case !m.Initialized().Happened():
			nodes.FailedLaunches++
		default:
			reason, detail := e.whyDeleted(m, struck[m.Name])
			nodes.Replaced = append(nodes.Replaced, report.Replaced{
				At: e.since(deleted.At), Name: m.NodeName(), NodePool: m.Claim().Labels[karpv1.NodePoolLabelKey], Reason: reason, Detail: detail,
			})
		}
	}
	slices.SortStableFunc(nodes.Replaced, func(a, b report.Replaced) int { return cmp.Compare(a.At, b.At) })
	return nodes
}

// struck has, by NodeClaim, when each type of fault first hit it.
func (e Evidence) struck() map[string]map[fault.Type]time.Time {
	struck := map[string]map[fault.Type]time.Time{}
	for _, f := range e.History.Faults().Ever() {
		for _, hit := range f.Status.Hits {
			struck[hit.NodeClaim] = lo.Assign(map[fault.Type]time.Time{f.Spec.Type: hit.At.Time}, struck[hit.NodeClaim])
		}
	}
	return struck
}

// whyDeleted has to infer the causes for which Karpenter records no reason.
func (e Evidence) whyDeleted(m history.Machine, struck map[fault.Type]time.Time) (reason, detail string) {
	deleted := m.Deleted()
	claim := m.ClaimChanges().Since(deleted)[0].Object
	hit := func(t fault.Type) bool { return lo.HasKey(struck, t) && !struck[t].After(deleted.At) }
	rules, _ := repair.RulesOf(e.Settings) // the controller has run with them
	ailment := func(at history.Moment) string {
		first := lo.EarliestBy(rules.Matches(lo.CoalesceOrEmpty(m.NodeChanges().Until(at).Last(), m.Node(), &corev1.Node{})), repair.Match.Due).Condition
		return strings.Trim(fmt.Sprintf("%s=%s", first.Type, first.Status), "=")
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
		return chosen.Reason, cmp.Or(ailment(m.Disrupted()), ailment(deleted))
	case chosen.Status == metav1.ConditionTrue:
		return chosen.Reason, ""
	case history.ClaimCondition(claim, karpv1.ConditionTypeRebooting).Status != "" && ailment(deleted) != "":
		return "RebootFailed", ailment(deleted)
	case rules.Legacy && ailment(deleted) != "":
		return string(karpv1.DisruptionReasonUnhealthy), ailment(deleted)
	case e.History.NodePools().Named(claim.Labels[karpv1.NodePoolLabelKey]).First("", func(p *karpv1.NodePool) bool { return p.Spec.Replicas != nil }).Happened():
		return "ScaledDown", ""
	}
	return "Deleted", ailment(deleted)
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
		running := func(at time.Time) float64 { return lo.Ternary(!from.After(at) && to.After(at), price, 0) }
		cost.PerHourAtStart, cost.PerHourAtEnd = cost.PerHourAtStart+running(e.Start), cost.PerHourAtEnd+running(e.End)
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
	var drifted, replaced, launched, removed int
	for _, m := range e.History.Machines() {
		launched += lo.Ternary(during(m.Created()) && m.Initialized().Happened(), 1, 0)
		if during(m.Drifted()) {
			drifted, replaced = drifted+1, replaced+lo.Ternary(m.Deleted().Happened(), 1, 0)
		} else if during(m.Deleted()) && m.Initialized().Happened() && !m.Drifted().Happened() {
			removed++
		}
	}
	return fmt.Sprintf("%s drifted and %d of them went; %d more went, and %d came", report.Count(drifted, "node"), replaced, removed, launched)
}
