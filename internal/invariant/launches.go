package invariant

import (
	"regexp"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// samePlan is how far apart the nominations of one scheduling pass may be. The next pass is a second away.
const samePlan = 500 * time.Millisecond

// nomination is Karpenter's word that a pod should go on a machine.
type nomination struct {
	at  time.Time
	pod life[*corev1.Pod]
	to  machine
}

var nominee = regexp.MustCompile(`nodeclaim/([^,\s]+)`)

// nominations are in order of time. Karpenter tells of at most one for a pod in two minutes, and drops some when busy.
func (r *record) nominations() []nomination {
	pods := lo.KeyBy(r.pods, func(pod life[*corev1.Pod]) types.UID { return pod.last().UID })
	machines := lo.KeyBy(r.machines, func(m machine) string { return m.name })
	return lo.FilterMap(r.History.Events().FromKarpenter().Saying("Nominated"), func(event history.Change[*corev1.Event], _ int) (nomination, bool) {
		n := nomination{event.At, pods[event.Object.InvolvedObject.UID], machines[lo.LastOrEmpty(nominee.FindStringSubmatch(event.Object.Message))]}
		return n, len(n.pod) > 0 && n.to.name != ""
	})
}

// launches judges what the scheduler made of Karpenter's plans.
type launches struct {
	*record
	verdict Verdict
	planned []nomination
	// accused has the workloads that a finding names already.
	accused map[types.UID]bool
	// examined counts a workload's pods whose plan was followed up, which takes a look at the whole cluster.
	examined map[types.UID]int
}

func judgeUse(r *record) Verdict {
	l := launches{record: r, planned: r.nominations(), accused: map[types.UID]bool{}, examined: map[types.UID]int{}}
	forLaunches := lo.Filter(l.planned, func(n nomination, _ int) bool {
		up := n.to.claim.since(initialized)
		return n.at.Before(up) && up.Before(r.end()) && len(n.to.node) > 0 && !r.hindered.overlap(span{n.at, up}) && n.to.asPromised()
	})
	for _, m := range r.machines {
		l.judgeTemplate(m)
		l.judgeTaints(m)
	}
	for _, n := range forLaunches {
		l.judgeFit(n)
	}
	l.judgeRepeats(forLaunches)
	for _, n := range forLaunches {
		l.judgeRefusal(n)
	}
	l.judgeDaemons(forLaunches)
	l.judgeSpares()
	return l.verdict
}

// asPromised reports whether a Node has all that the provider told Karpenter it would have.
func (m machine) asPromised() bool {
	return within(m.claim.last().Status.Allocatable, m.node.latest(m.claim.since(initialized).Add(history.Skew)).Status.Allocatable)
}

func (l *launches) accuse(pod *corev1.Pod, kind string, at time.Time, format string, values ...any) {
	if !l.accused[ownerOf(pod)] {
		l.accused[ownerOf(pod)] = true
		l.verdict.accuse(kind, at, format, values...)
	}
}

// judgeFit finds a launch that could not have taken the pod even with no other on it.
func (l *launches) judgeFit(n nomination) {
	up := n.to.claim.since(initialized)
	pod, node := n.pod.last(), n.to.node.latest(up.Add(history.Skew))
	if l.hostOf[pod.UID] == n.to.providerID || len(l.edits["Node/"+node.Name])+len(l.edits["NodeClaim/"+n.to.name]) > 0 {
		return
	}
	// A resource that the Node does not list may come from a DRA driver.
	requests := lo.PickByKeys(requestsOf(n.pod.latest(n.at)), lo.Keys(node.Status.Allocatable))
	switch {
	case !selectsNode(pod, node):
		l.accuse(pod, "unfit/"+byNodeAffinity, up, "%s was launched for pod %s, whose node selector or affinity does not match it", n.to, pod)
	case !tolerates(pod, n.to.claim.last().Spec.Taints):
		l.accuse(pod, "unfit/"+byTaint, up, "%s was launched for pod %s, which does not tolerate its taints", n.to, pod)
	case !within(requests, node.Status.Allocatable):
		l.accuse(pod, "unfit/"+byResources, up, "%s was launched for pod %s, which requests more than it has", n.to, pod)
	}
}

// judgeRepeats finds a pod for which one node after another is launched, and stays empty.
func (l *launches) judgeRepeats(nominations []nomination) {
	const tooMany = 3
	unused := lo.Filter(l.machines, func(m machine, _ int) bool { return l.unused(m) })
	isUnused := lo.KeyBy(unused, func(m machine) string { return m.name })
	for _, n := range nominations {
		if !lo.HasKey(isUnused, n.to.name) {
			continue
		}
		for _, pending := range n.pod.while(unschedulable).and(l.run()).without(union(l.hindered, l.changed)).around(span{n.at, n.at.Add(history.Skew)}) {
			chain := []machine{n.to}
			for _, m := range unused {
				if m.pool == n.to.pool && m.claim[0].At.After(chain[len(chain)-1].node[0].At) && m.claim.since(initialized).Add(history.Skew).Before(pending.to) {
					chain = append(chain, m)
				}
			}
			if len(chain) >= tooMany {
				at := chain[tooMany-1].claim.since(initialized)
				pod := n.pod.latest(at.Add(history.Skew))
				l.accuse(pod, "endless/"+refusal(pod), at, "pod %s stayed pending while %d nodes were launched one after another, from %s on, and none got a pod. The scheduler said: %s",
					pod, len(chain), n.to, scheduling(pod).Message)
			}
		}
	}
}

// judgeRefusal finds a pod that the scheduler kept off its node, though it had put no other pod where Karpenter had not.
// Either the pod stayed pending, or it took a node that Karpenter launched on seeing its mistake.
func (l *launches) judgeRefusal(n nomination) {
	placed := n.pod.since(bound)
	second, hosted := l.host(n.pod)
	relaunched := hosted && second.claim[0].At.After(n.to.node[0].At)
	if up := n.to.claim.since(initialized); l.accused[ownerOf(n.pod.last())] || placed.Before(up.Add(history.Skew)) || !relaunched && placed.Before(up.Add(l.pass())) {
		return
	}
	if !l.mayExamine(n.pod.last()) {
		return
	}
	ready := l.planReady(n)
	at := ready.Add(l.pass())
	if relaunched && placed.Before(at) {
		at = placed.Add(-time.Nanosecond)
		// While a node of the plan is missing, a pod may rightly be kept off the others.
		if constrainsOthers(n.pod.last()) && second.claim[0].At.Before(ready) {
			return
		}
	}
	// The scheduler's last word before the second node appeared is about the first.
	said := n.pod.latest(lo.Earliest(at, ready.Add(history.Skew)))
	if !n.pod.throughout(span{ready, lo.Earliest(at, ready.Add(history.Skew))}, unschedulable) || at.Before(ready.Add(history.Skew)) || !n.pod.while(not(bound)).contain(at) {
		return
	}
	// Most providers cannot tell Karpenter how many volumes a node will take.
	vacant, followed := l.vacancies(n, at)
	if !followed || refusal(said) == byVolumeLimit {
		return
	}
	// Pods of one workload may have changed places, unless each has claims of its own.
	for _, other := range vacant {
		if ownerOf(other.pod.last()) == ownerOf(said) && (other.to.name == n.to.name || !hasClaims(said)) {
			l.accuse(said, "refused/"+refusal(said), at, "the scheduler would not put pod %s on %s, which was launched for it: %s", said, other.to, scheduling(said).Message)
		}
	}
}

// judgeDaemons finds a node that has no room for a DaemonSet beside the pods that it was launched for.
func (l *launches) judgeDaemons(nominations []nomination) {
	first := lo.KeyBy(lo.UniqBy(nominations, func(n nomination) string { return n.to.name }), func(n nomination) string { return n.to.node.last().Name })
	for _, pod := range l.pods {
		n, ours := first[nodeOfDaemon(pod.last())]
		if !ours || !l.daemonSetPrecedes(pod.last(), n) || pod.since(bound).Before(n.to.claim.since(initialized).Add(l.pass())) || !l.mayExamine(pod.last()) {
			continue
		}
		ready := l.planReady(n)
		at := ready.Add(l.pass())
		if _, followed := l.vacancies(n, at); followed && pod[0].At.Before(ready.Add(history.Skew)) && pod.while(unschedulable).contain(at) {
			// No node could take both of two pods that their owners keep apart.
			if said := pod.latest(at); refusal(said) != byPodAntiAffinity {
				l.accuse(said, "daemon-refused/"+refusal(said), at, "%s has no room for the DaemonSet's pod %s: %s", n.to, said, scheduling(said).Message)
			}
		}
	}
}

// mayExamine keeps the work linear in a large cluster.
func (l *launches) mayExamine(pod *corev1.Pod) bool {
	const most = 20
	l.examined[ownerOf(pod)]++
	return l.examined[ownerOf(pod)] <= most
}

// planReady is when the machines that Karpenter had asked for by the time of a nomination were all initialized or gone.
func (l *launches) planReady(n nomination) time.Time {
	return lo.Latest(lo.FilterMap(l.machines, func(m machine, _ int) (time.Time, bool) {
		return lo.Earliest(m.claim.since(initialized), m.claim.end()), m.claim[0].At.Before(n.at.Add(history.Skew))
	})...)
}

// vacancies returns the places in a nomination's plan that no pod had taken by a time, and whether the cluster was
// otherwise as planned: no pod had gone anywhere else, none had left, and nothing else had changed.
func (l *launches) vacancies(n nomination, at time.Time) (vacant []nomination, followed bool) {
	during := span{n.at.Add(-samePlan), at}
	if at.After(l.end()) || l.hindered.overlap(during) || l.changed.overlap(during) {
		return nil, false
	}
	vacant = lo.Filter(l.planned, func(other nomination, _ int) bool { return other.at.Sub(n.at).Abs() <= samePlan })
	for _, other := range vacant {
		if other.to.claim.while(inService).contain(at) && other.to.node.while(takesPods(other.to)).contain(at) {
			continue
		}
		return nil, false
	}
	for _, pod := range l.pods {
		last, placed := pod.last(), pod.since(bound)
		if turns(pod, history.Staying)[1:].overlap(during) || turns(pod, rules.Finished)[1:].overlap(during) {
			return nil, false
		}
		if !(spans{during}).contain(placed) || l.daemonSetPrecedes(last, n) {
			continue
		}
		i := slices.IndexFunc(vacant, func(other nomination) bool {
			return ownerOf(other.pod.last()) == ownerOf(last) && other.to.providerID == l.hostOf[last.UID]
		})
		if i >= 0 {
			vacant = slices.Delete(vacant, i, i+1)
		} else if host, hosted := l.host(pod); !hosted || host.claim[0].At.Before(n.at.Add(history.Skew)) || constrainsOthers(last) || constrainsOthers(n.pod.last()) {
			return nil, false
		}
	}
	return vacant, true
}

// takesPods returns the test for a Node that is Ready, and has no taints but those that Karpenter planned with.
func takesPods(m machine) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool {
		return history.Ready(node) && !node.Spec.Unschedulable && lo.EveryBy(node.Spec.Taints, func(taint corev1.Taint) bool {
			return lo.SomeBy(m.claim.last().Spec.Taints, func(planned corev1.Taint) bool { return planned.MatchTaint(&taint) })
		})
	}
}

// daemonSetPrecedes reports whether a pod is of a DaemonSet that Karpenter knew of when it planned a launch.
func (l *launches) daemonSetPrecedes(pod *corev1.Pod, n nomination) bool {
	return daemon(pod) && lo.SomeBy(l.Observations, func(o Observation) bool {
		return lo.SomeBy(o.DaemonSets.Items, func(set appsv1.DaemonSet) bool {
			// The timestamp has whole seconds.
			return set.UID == ownerOf(pod) && set.CreationTimestamp.Add(time.Second).Before(n.to.claim[0].At)
		})
	})
}

// nodeOfDaemon is the Node to which a DaemonSet has tied a pod.
func nodeOfDaemon(pod *corev1.Pod) string {
	terms := lo.FromPtr(requiredNodeAffinity(pod)).NodeSelectorTerms
	return lo.FirstOrEmpty(lo.FirstOrEmpty(lo.FirstOrEmpty(terms).MatchFields).Values)
}
