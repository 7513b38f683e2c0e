package invariant

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// Recount is the longest period at which Karpenter refreshes a pool's status, or the gauges of pools and nodes.
const Recount = 10 * time.Second

// books judges what Karpenter reports against the objects.
type books struct {
	*record
	verdict Verdict
	// lag is how old a report may be.
	lag time.Duration
	// accused has the kinds of finding that were made. The books are mostly wrong in the same way for many objects.
	accused map[string]bool
}

func judgeBooks(r *record) Verdict {
	b := books{record: r, lag: Recount + r.lead, accused: map[string]bool{}}
	machines := lo.GroupBy(r.machines, func(m machine) string { return m.pool })
	for _, name := range slices.Sorted(maps.Keys(r.pools)) {
		b.judgeStatus(r.pools[name], machines[name])
	}
	for _, m := range r.machines {
		b.judgeDrift(m)
	}
	for _, o := range r.Observations {
		b.judgeClasses(o)
	}
	for _, s := range r.scrapes {
		b.judgeMetrics(s)
	}
	if len(r.scrapes) == 0 {
		b.verdict.NotJudged = "Karpenter's metrics could not be read, so only the status of NodePools was judged"
	}
	return b.verdict
}

func (b *books) accuse(kind string, at time.Time, format string, values ...any) {
	if !b.accused[kind] {
		b.accused[kind] = true
		b.verdict.accuse(kind, at, format, values...)
	}
}

// judgeStatus looks at a pool's status one lag after each change of the pool or of its NodeClaims.
func (b *books) judgeStatus(pool life[*karpv1.NodePool], machines []machine) {
	times := lo.Map(pool, func(change history.Change[*karpv1.NodePool], _ int) time.Time { return change.At })
	for _, m := range machines {
		times = append(times, lo.Map(m.claim, func(change history.Change[*karpv1.NodeClaim], _ int) time.Time { return change.At })...)
	}
	// Karpenter counts nothing while a NodeClaim waits for its launch.
	counting := b.run().and(pool.while(history.Staying)).without(union(b.cutOff, b.unlaunched)).shifted(b.lag, 0)
	times = append(lo.Map(times, func(at time.Time, _ int) time.Time { return at.Add(b.lag) }), lo.Map(counting, func(one span, _ int) time.Time { return one.from })...)
	slices.SortFunc(times, time.Time.Compare)

	names := lo.FlatMap(pool, func(change history.Change[*karpv1.NodePool], _ int) []corev1.ResourceName {
		return lo.Keys(change.Object.Status.Resources)
	})
	for _, name := range slices.Sorted(slices.Values(lo.Uniq(names))) {
		least, most := b.usage(pool.last().Name, machines, name)
		for _, at := range times {
			if !counting.contain(at) {
				continue
			}
			state := pool.latest(at)
			reported := state.Status.Resources[name]
			check := func(field string, value int64) {
				if value < least.at(at) || value > most.at(at) {
					b.accuse("status/"+field, at, "the status of %s gave its %s as %s, where its nodes had from %s to %s", state, name,
						resource.NewMilliQuantity(value, reported.Format), resource.NewMilliQuantity(least.at(at), reported.Format), resource.NewMilliQuantity(most.at(at), reported.Format))
				}
			}
			if check("resources", reported.MilliValue()); name == nodesResource && state.Status.Nodes != nil {
				check("nodes", *state.Status.Nodes*1000)
			}
		}
	}
}

// usage bounds how much of a resource Karpenter may count for a pool, in thousandths. It leaves out the nodes that it means to remove,
// and goes by the NodeClaim's capacity at first and by the Node's later.
func (b *books) usage(pool string, machines []machine, name corev1.ResourceName) (least, most *tally) {
	least, most = &tally{}, &tally{}
	amount := func(capacity corev1.ResourceList) int64 {
		if name == nodesResource {
			return 1000
		}
		return capacity.Name(name, "").MilliValue()
	}
	ofNode := func(node life[*corev1.Node]) []int64 {
		return lo.Map(node, func(change history.Change[*corev1.Node], _ int) int64 { return amount(change.Object.Status.Capacity) })
	}
	member := func(node *corev1.Node) bool { return node.Labels[karpv1.NodePoolLabelKey] == pool }
	for _, m := range machines {
		amounts := append(ofNode(m.node), amount(m.claim.last().Status.Capacity))
		most.add(m.claim.while(history.Staying).shifted(-history.Skew, b.lag), lo.Max(amounts))
		counted := m.claim.while(func(claim *karpv1.NodeClaim) bool {
			return launched(claim) && history.Staying(claim) && !chosen(claim) && !rebooting(claim)
		})
		strayed := m.node.while(func(node *corev1.Node) bool { return history.Deleting(node) || !member(node) })
		if len(b.byInstance[m.providerID]) == 1 {
			least.add(counted.without(strayed).shifted(b.lag, -history.Skew), lo.Min(amounts))
		}
	}
	// A Node with the pool's label counts even without a NodeClaim of that pool.
	for _, node := range b.nodes {
		if !member(node.last()) && !member(node[0].Object) {
			continue
		}
		alone := node.while(func(node *corev1.Node) bool { return member(node) && history.Staying(node) })
		if owners := b.byInstance[node.last().Spec.ProviderID]; len(owners) == 1 && owners[0].pool == pool {
			alone = alone.without(owners[0].claim.while(launched))
		}
		most.add(alone.shifted(-history.Skew, b.lag), lo.Max(ofNode(node)))
	}
	return least, most
}
