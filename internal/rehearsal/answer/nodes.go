package answer

import (
	"cmp"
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

// node is a machine with its fate.
type node struct {
	history.Machine
	// pods are those that were bound to it, in order of creation, without those of DaemonSets.
	pods []history.Changes[*corev1.Pod]
	// reason and detail say why it was deleted, if it was, and movedBy for which edit.
	reason, detail string
	movedBy        *edit
}

func (n *node) pool() string { return n.Claim().Labels[karpv1.NodePoolLabelKey] }

// left tells a node that is gone, or whose instance is ending, from one that was deleted and never drained.
func (n *node) left() bool {
	return n.ClaimChanges().Gone("").Happened() || history.ClaimIs(n.Claim(), karpv1.ConditionTypeInstanceTerminating)
}

func (r *reading) readNodes() {
	r.nodes = lo.Map(r.History.Machines(), func(m history.Machine, _ int) *node { return &node{Machine: m} })
	r.byInstance = lo.KeyBy(r.nodes, func(n *node) string { return n.Claim().Status.ProviderID })
	delete(r.byInstance, "")
	for _, pod := range r.History.Pods().ByObject() {
		if n := r.byInstance[lo.FromPtr(r.History.NodeOfPod(pod).Last()).Spec.ProviderID]; n != nil && !rules.OwnedBy(pod.Last(), "DaemonSet") {
			n.pods = append(n.pods, pod)
		}
	}
	for _, n := range r.nodes {
		if n.Deleted().Happened() {
			n.reason, n.detail = r.whyDeleted(n)
		}
	}
}

func (r *reading) fleet() report.Nodes {
	nodes := report.Nodes{Approximate: r.Prices == "", Replaced: []report.Replaced{}, Levels: []report.Level{{}}}
	changes := r.History.Nodes().Where(func(node *corev1.Node) bool { return node.Labels[karpv1.NodePoolLabelKey] != "" })
	ready, all := changes.Counts(history.Ready), changes.Counts(history.Exists)
	for i, change := range changes {
		nodes.Levels = level(nodes.Levels, report.Level{At: r.since(change.At), Ready: ready[i+1], Of: all[i+1]})
	}
	nodes.AtStart, nodes.AtEnd = nodes.Levels[0].Of, all[len(changes)]
	nodes.Peak = lo.Max(lo.Map(nodes.Levels, func(l report.Level, _ int) int { return l.Of }))
	nodes.Types = lo.CountValuesBy(changes.Until(history.Exactly("", r.Start)).Current(), func(node *corev1.Node) string {
		return node.Labels[corev1.LabelInstanceTypeStable]
	})

	for _, n := range r.nodes {
		deleted := n.Deleted()
		switch replaced := (report.Replaced{At: r.since(deleted.At), Name: n.NodeName(), NodePool: n.pool(), Reason: n.reason, Detail: n.detail}); {
		case !deleted.Happened() || deleted.At.Before(r.Start):
		case !n.Initialized().Happened():
			nodes.FailedLaunches++
		case n.left():
			nodes.Replaced = append(nodes.Replaced, replaced)
		default:
			nodes.Leaving++
		}
	}
	slices.SortStableFunc(nodes.Replaced, func(a, b report.Replaced) int { return cmp.Compare(a.At, b.At) })
	return nodes
}

// hit is the fault that had last taken hold on a node by a time, among those of these types or of all. It may be nil.
func (r *reading) hit(n *node, by time.Time, types ...fault.Type) (last *fault.Fault) {
	var at time.Time
	for _, f := range r.faults {
		for _, hit := range f.Status.Hits {
			if n != nil && hit.NodeClaim == n.Name && hit.Method == "" && !hit.At.After(by) && !hit.At.Time.Before(at) && (len(types) == 0 || slices.Contains(types, f.Spec.Type)) {
				last, at = f, hit.At.Time
			}
		}
	}
	return last
}

// The reasons for a deletion that have no word in Karpenter's API, and that an edit can be behind.
const (
	poolDeleted      = "NodePoolDeleted"
	scaledDown       = "ScaledDown"
	otherwiseDeleted = "Deleted"
)

// whyDeleted has to infer the causes for which Karpenter records no reason.
func (r *reading) whyDeleted(m *node) (reason, detail string) {
	deleted := m.Deleted()
	claim := m.ClaimChanges().Since(deleted)[0].Object
	pool := lo.LastOrEmpty(r.History.NodePools().Named(m.pool()).Until(history.Exactly("", deleted.At.Add(history.Skew))))
	settings, _ := r.History.ControllerAt(deleted.At)
	unhealthy := func(at history.Moment) string {
		matches := rules.Matches(settings, cmp.Or(m.NodeChanges().Until(at).Last(), m.Node(), &corev1.Node{}))
		return strings.Trim(diagnose.Stated(lo.FirstOrEmpty(matches).Condition), "=")
	}
	chosen, expiry := history.ClaimCondition(claim, karpv1.ConditionTypeDisruptionReason), claim.Spec.ExpireAfter.Duration
	switch {
	case r.hit(m, deleted.At, fault.Vanishes) != nil:
		return "InstanceLost", ""
	case r.hit(m, deleted.At, fault.Interrupted) != nil:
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
	case pool.Gone || pool.Object != nil && history.Deleting(pool.Object):
		return poolDeleted, ""
	case r.hit(m, deleted.At, fault.HostFails) != nil: // which the provider replaces by itself
		return "HostFailed", ""
	case lo.FromPtr(pool.Object).Spec.Replicas != nil:
		return scaledDown, ""
	}
	return otherwiseDeleted, unhealthy(deleted)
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
