package invariant

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// judgeSpares finds a second launch for pods that all had a place on nodes that were starting, and that went there.
// Karpenter has then lost count of what it launched. Pods of several workloads are left out, since it may pack those anew.
func (l *launches) judgeSpares() {
	replacements := lo.KeyBy(l.History.Events().FromKarpenter().Saying("DisruptionLaunching"), func(event history.Change[*corev1.Event]) string {
		return event.Object.InvolvedObject.Name
	})
	nominated := lo.GroupBy(l.planned, func(n nomination) types.UID { return n.pod.last().UID })
	// Each suspect takes a look at the whole cluster, and the work must stay linear.
	const most = 20
	suspects := lo.Filter(l.machines, func(m machine, _ int) bool {
		return len(l.origins(m)) > 0 && !l.pools[m.pool].ever(static) && !lo.HasKey(replacements, m.name) && l.unused(m) && !l.gated("CapacityBuffer")
	})
	for _, m := range lo.Slice(suspects, 0, most) {
		made := m.claim[0].At
		waiting := lo.Filter(l.pods, func(pod life[*corev1.Pod], _ int) bool {
			return !daemon(pod.last()) && pod.while(not(bound)).overlap(l.view(made))
		})
		if len(waiting) == 0 {
			continue
		}
		pod, first := waiting[0].last(), made
		hadPlace := func(other life[*corev1.Pod]) bool {
			n, told := lo.First(nominated[other.last().UID])
			host, hosted := l.host(other)
			first = lo.Earliest(first, n.at)
			return told && n.at.Add(samePlan).Before(made) && n.to.name != m.name && n.to.asPromisedOnceUp() && ownerOf(other.last()) == ownerOf(pod) &&
				hosted && host.claim[0].At.Add(samePlan).Before(made)
		}
		if lo.EveryBy(waiting, hadPlace) && !hasPreferences(pod) && !l.stirred(span{first.Add(-samePlan), made.Add(history.Skew)}) {
			l.accuse(pod, "spare/"+hardestNeed(pod), made, "%s was launched and never used, while pod %s and all like it had had a place since %s", m, pod, clock(first))
		}
	}
}

// unused reports whether a machine came up whole, and got no pod but those of DaemonSets.
func (r *record) unused(m machine) bool {
	return m.asPromisedOnceUp() && lo.EveryBy(r.podsOn[m.providerID], func(pod life[*corev1.Pod]) bool { return daemon(pod.last()) })
}

func (m machine) asPromisedOnceUp() bool {
	return m.claim.ever(initialized) && len(m.node) > 0 && m.asPromised()
}

// stirred reports whether anything that may call for a launch happened in a span, other than new pods.
func (r *record) stirred(during span) bool {
	leaving := func(m machine) bool {
		return union(m.claim.while(chosen), m.claim.while(history.Deleting)).overlap(during)
	}
	return r.hindered.overlap(during) || r.changed.overlap(during) || lo.SomeBy(r.machines, leaving)
}
