package invariant

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules/requirement"
)

// origins are the states of its pool from which Karpenter may have made a machine. There are none if the history did not
// see it made, or if a user has edited it.
func (r *record) origins(m machine) []*karpv1.NodePool {
	first := m.claim[0]
	if launched(first.Object) || !rules.OwnedBy(first.Object, "NodePool") || len(r.edits["NodeClaim/"+m.name]) > 0 {
		return nil
	}
	// A consolidation is planned before its validation.
	view := r.view(first.At)
	return r.pools[m.pool].states(span{view.from.Add(-validation), view.to})
}

// judgeTemplate finds a NodeClaim that is not what its pool asked for.
func (l *launches) judgeTemplate(m machine) {
	origins := l.origins(m)
	differences := lo.Map(origins, func(pool *karpv1.NodePool, _ int) string {
		at := m.claim.since(launched)
		outside := at.Before(forever) && !requirement.Of(pool).MetBy(m.claim.latest(at).Labels)
		return cmp.Or(notInherited(m.claim[0].Object, pool.Spec.Template), lo.Ternary(outside, "requirements", ""))
	})
	if len(origins) > 0 && !slices.Contains(differences, "") {
		l.verdict.accuse("unlike-pool/"+differences[0], m.claim[0].At, "%s was made from %s, and does not have its %s", m, origins[0], differences[0])
	}
}

// judgeTaints finds a Node that loses a taint which is not Karpenter's, in a write by which Karpenter marks or unmarks it.
func (l *launches) judgeTaints(m machine) {
	for i, change := range lo.Drop(m.node, 1) {
		before := m.node[i].Object
		lost, found := lo.Find(before.Spec.Taints, func(taint corev1.Taint) bool {
			return !strings.HasPrefix(taint.Key, "karpenter.sh/") && !history.Tainted(taint.Key)(change.Object)
		})
		if found && !slices.Equal(traces(before), traces(change.Object)) && !l.edited("Node", before.Name, change.At) {
			l.verdict.accuse("taint-lost", change.At, "Karpenter took the taint %s off %s", lost.Key, before)
		}
	}
}

// notInherited names a field of a template that a NodeClaim does not have as it was written.
func notInherited(claim *karpv1.NodeClaim, template karpv1.NodeClaimTemplate) string {
	spelling := func(d karpv1.NillableDuration) string { return string(lo.Must(json.Marshal(d))) }
	switch {
	case !equality.Semantic.DeepEqual(lo.PickByKeys(claim.Labels, lo.Keys(template.Labels)), template.Labels):
		return "labels"
	case !equality.Semantic.DeepEqual(lo.PickByKeys(claim.Annotations, lo.Keys(template.Annotations)), template.Annotations):
		return "annotations"
	case !sameTaints(claim.Spec.Taints, template.Spec.Taints) || !sameTaints(claim.Spec.StartupTaints, template.Spec.StartupTaints):
		return "taints"
	case spelling(claim.Spec.ExpireAfter) != spelling(template.Spec.ExpireAfter):
		return "expiry"
	case template.Spec.TerminationGracePeriod != nil && !equality.Semantic.DeepEqual(claim.Spec.TerminationGracePeriod, template.Spec.TerminationGracePeriod):
		return "grace-period"
	}
	return ""
}

func sameTaints(a, b []corev1.Taint) bool {
	texts := func(taints []corev1.Taint) []string {
		return lo.Map(taints, func(taint corev1.Taint, _ int) string { return taint.ToString() })
	}
	return lo.ElementsMatch(texts(a), texts(b))
}

// alike reports whether two templates differ in nothing but their requirements, and in spelling.
func alike(a, b karpv1.NodeClaimTemplate) bool {
	rest := func(t karpv1.NodeClaimTemplate) karpv1.NodeClaimTemplate {
		t.Spec.Requirements, t.Spec.Taints, t.Spec.StartupTaints, t.Spec.ExpireAfter.Raw = nil, nil, nil, nil
		return t
	}
	return sameTaints(a.Spec.Taints, b.Spec.Taints) && sameTaints(a.Spec.StartupTaints, b.Spec.StartupTaints) && equality.Semantic.DeepEqual(rest(a), rest(b))
}

// judgeDrift compares a NodeClaim's condition Drifted with its pool. It reads no hash, since that may be what is wrong.
func (b *books) judgeDrift(m machine) {
	origins, pool := b.origins(m), b.pools[m.pool]
	if len(origins) == 0 || !m.claim.ever(launched) {
		return
	}
	// An error of the provider's fails the whole of Karpenter's look at a NodeClaim.
	watched := m.claim.while(launched).and(m.claim.while(history.Staying)).and(pool.while(history.Staying)).and(b.run()).without(b.hindered)
	expect := func(kind string, wrong spans, what string) {
		if long, found := lo.First(wrong.and(watched).lasting(b.lag)); found {
			b.accuse("drift/"+kind, long.from.Add(b.lag), "%s had since %s %s", m, clock(long.from), what)
		}
	}
	like := func(pool *karpv1.NodePool) int {
		return lo.CountBy(origins, func(origin *karpv1.NodePool) bool { return alike(origin.Spec.Template, pool.Spec.Template) })
	}
	// A provider may change a label later, as when a reservation ends.
	meets := func(pool *karpv1.NodePool) (always, ever bool) {
		met := lo.Map([]time.Time{m.claim.since(launched), forever}, func(at time.Time, _ int) bool {
			return requirement.Required(pool).MetBy(m.claim.latest(at).Labels)
		})
		return met[0] && met[1], met[0] || met[1]
	}
	driftedAs := func(reason string) spans {
		return m.claim.while(func(claim *karpv1.NodeClaim) bool {
			return isDrifted(claim) && history.ClaimCondition(claim, karpv1.ConditionTypeDrifted).Reason == reason
		})
	}
	// Across a change of the hash's version, Karpenter keeps a NodeClaim as drifted or not as it was.
	version := func(pool *karpv1.NodePool) string { return pool.Annotations[karpv1.NodePoolHashVersionAnnotationKey] }
	if len(lo.Uniq(lo.Compact(lo.Map(pool.states(span{to: forever}), func(p *karpv1.NodePool, _ int) string { return version(p) })))) > 1 {
		return
	}
	undrifted := m.claim.while(not(isDrifted))
	expect("missed/template", undrifted.and(pool.while(func(p *karpv1.NodePool) bool { return like(p) == 0 })), "differed from its pool's template, and was not Drifted")
	expect("missed/requirements", undrifted.and(pool.while(func(p *karpv1.NodePool) bool { _, ever := meets(p); return !ever })),
		"failed its pool's requirements, and was not Drifted")
	expect("unfounded/template", driftedAs("NodePoolDrifted").and(pool.while(func(p *karpv1.NodePool) bool { return like(p) == len(origins) })),
		"been Drifted, with the template that its pool has")
	expect("unfounded/requirements", driftedAs("RequirementsDrifted").and(pool.while(func(p *karpv1.NodePool) bool { always, _ := meets(p); return always })),
		"been Drifted, though it meets its pool's requirements")
}

var isDrifted = claimIs(karpv1.ConditionTypeDrifted)
