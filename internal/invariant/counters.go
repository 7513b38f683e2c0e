package invariant

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// The counters that are judged. A race may add to the others twice.
const (
	claimsCreated    = "karpenter_nodeclaims_created_total"
	claimsTerminated = "karpenter_nodeclaims_terminated_total"
	claimsDisrupted  = "karpenter_nodeclaims_disrupted_total"
	nodesTerminated  = "karpenter_nodes_terminated_total"
)

var judgedCounters = []string{claimsCreated, claimsTerminated, claimsDisrupted, nodesTerminated}

// judgeCounters needs one process that has had a true answer to each of its writes.
func (a audit) judgeCounters() {
	if a.cutOff.overlap(span{to: a.at}) {
		return
	}
	machines := lo.GroupBy(a.machines, func(m machine) string { return m.pool })
	for _, name := range slices.Sorted(maps.Keys(a.pools)) {
		told := func(metric, reason string) int {
			return lo.SumBy(a.about[[2]string{metric, "NodePool/" + name}], func(s series) int {
				return lo.Ternary(reason == "" || s.labels["reason"] == reason, s.count, 0)
			})
		}
		expect := func(metric string, count, least, most int) {
			if count < least || count > most {
				a.accuse("miscounts/"+metric, a.at, "%s counted %d for %s, where there were from %d to %d", metric, count, a.pools[name].last(), least, most)
			}
		}
		all := machines[name]
		ours := lo.Filter(all, func(m machine, _ int) bool { return len(a.origins(m)) > 0 && rules.OwnedBy(m.claim.last(), "NodePool") })
		expect(claimsCreated, told(claimsCreated, ""), lo.CountBy(ours, func(m machine) bool { return m.claim[0].At.Before(a.recent.from) }),
			lo.CountBy(all, func(m machine) bool { return m.claim[0].At.Before(a.recent.to) }))
		expect(claimsTerminated, told(claimsTerminated, ""),
			lo.CountBy(ours, func(m machine) bool {
				return m.claim.ever(finalized) && m.claim.end().Before(lo.Earliest(a.recent.from, a.end()))
			}),
			lo.CountBy(all, func(m machine) bool { return m.claim.end().Before(a.recent.to) }))
		expect(claimsDisrupted, told(claimsDisrupted, "expired"), 0, lo.CountBy(all, func(m machine) bool { return m.claim.since(history.Deleting).Before(a.recent.to) }))

		// Each of these is observed together with its counter, and a scrape may come between the two.
		for _, pair := range [][2]string{{"karpenter_nodeclaims_termination_duration_seconds", claimsTerminated}, {"karpenter_nodes_termination_duration_seconds", nodesTerminated}} {
			if !lo.SomeBy(all, func(m machine) bool { return m.claim.while(history.Deleting).overlap(a.recent) }) {
				expect(pair[0], told(pair[0], ""), told(pair[1], ""), told(pair[1], ""))
			}
		}
	}
}
