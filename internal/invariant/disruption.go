package invariant

import (
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// priceLabel is where the KWOK providers write what a node costs for an hour.
const priceLabel = "eks-node-viewer/instance-price"

// disruption is a machine that Karpenter chose for drift or consolidation, and then deleted.
type disruption struct {
	machine
	at     time.Time
	reason karpv1.DisruptionReason
}

// disruptions judges what came of them.
type disruptions struct {
	*record
	verdict Verdict
	// all are in order of time.
	all    []disruption
	byName map[string]disruption
	// evictions has the pods that were evicted, by their owner.
	evictions map[types.UID][]life[*corev1.Pod]
	// losses are the instants at which any other machine began to go.
	losses spans
}

func judgeDisruption(r *record) Verdict {
	d := disruptions{record: r}
	for _, m := range r.machines {
		deleted := lo.Earliest(m.claim.since(history.Deleting), m.claim.end())
		choice, wasChosen := lo.Last(m.choices())
		if reason := reasonOf(m.claim.latest(deleted)); wasChosen && deleted.Before(r.end()) && reason != "" && reason != karpv1.DisruptionReasonUnhealthy {
			d.all = append(d.all, disruption{m, choice.At, reason})
		} else if deleted.Before(forever) {
			d.losses = append(d.losses, instants(deleted)...)
		}
	}
	slices.SortStableFunc(d.all, func(a, b disruption) int { return a.at.Compare(b.at) })
	d.losses, d.byName = union(d.losses), lo.KeyBy(d.all, func(one disruption) string { return one.name })
	evicted := lo.Filter(r.pods, func(pod life[*corev1.Pod], _ int) bool { return pod.ever(history.Evicted) })
	d.evictions = lo.GroupBy(evicted, func(pod life[*corev1.Pod]) types.UID { return ownerOf(pod.last()) })

	d.judgeEmptiness()
	for _, w := range lo.UniqBy(r.waits(), func(w wait) types.UID { return ownerOf(w.pod.last()) }) {
		d.judgeSuccessor(w)
	}
	d.judgeCosts()
	d.judgeCycles()
	return d.verdict
}

// judgeEmptiness allows nothing for a fault of the watch. Karpenter could ask the API server before it removes a node.
func (d *disruptions) judgeEmptiness() {
	for _, one := range d.all {
		pod, busy := lo.Find(d.podsOn[one.providerID], func(pod life[*corev1.Pod]) bool {
			working := func(pod *corev1.Pod) bool { return occupies(pod) && history.Staying(pod) && !daemon(pod) }
			return pod.while(working).shifted(d.lead, 0).contain(one.at)
		})
		if busy && one.reason == karpv1.DisruptionReasonEmpty {
			d.verdict.accuse("not-empty", one.at, "%s was removed as empty, though pod %s had been on it since %s", one.machine, pod.last(), clock(pod.since(bound)))
		}
	}
}

// judgeSuccessor finds a waiting pod that stands in for one that a disruption evicted.
func (d *disruptions) judgeSuccessor(w wait) {
	pod := w.pod.latest(w.to.Add(-time.Nanosecond))
	before, found := lo.Last(lo.Filter(d.evictions[ownerOf(pod)], func(old life[*corev1.Pod], _ int) bool {
		// A StatefulSet's pod stands in only for the one of its name, whose volumes it has.
		alike := lo.EveryBy([]string{appsv1.ControllerRevisionHashLabelKey, appsv1.StatefulSetPodNameLabel}, func(key string) bool { return old.last().Labels[key] == pod.Labels[key] })
		return alike && old.since(history.Evicted).Before(w.pod[0].At.Add(history.Skew))
	}))
	if !found {
		return
	}
	host, _ := d.host(before)
	one, voluntary := d.byName[host.name]
	// A static pool replaces its nodes without a thought for their pods, which is its design.
	if !voluntary || w.pod[0].At.Before(one.at) || d.pools[one.pool].ever(static) {
		return
	}
	during := span{one.at.Add(-samePlan), w.from.Add(d.pass())}
	if d.hindered.overlap(during) || d.changed.overlap(during) || d.losses.overlap(during) {
		return
	}
	// Where room is scarce, the scheduler may give a pod's place to another, which Karpenter cannot prevent.
	scarce := lo.SomeBy(d.poolsAt(one.at), func(pool *karpv1.NodePool) bool { return limited(pool) || static(pool) })
	for _, other := range d.pods {
		_, ours := d.host(other)
		rival := !daemon(other.last()) && spans{during}.contain(other.since(bound))
		short := ownerOf(other.last()) == ownerOf(pod) && other.while(not(bound)).contain(one.at)
		if short || rival && (scarce || !ours || len(d.evictions[ownerOf(other.last())]) == 0) {
			return
		}
	}
	d.verdict.accuse("stranded/"+string(one.reason)+"/"+hardestNeed(pod), during.to, "%s was removed as %s, and pod %s, which took over from %s, has no place: %s",
		one.machine, one.reason, pod, before.last(), scheduling(pod).Message)
}

// judgeCosts compares the replacement of a consolidation with all that was chosen just then.
func (d *disruptions) judgeCosts() {
	replacing := d.History.Events().FromKarpenter().Saying("DisruptionLaunching", string(karpv1.DisruptionReasonUnderutilized))
	replacements := lo.KeyBy(replacing, func(event history.Change[*corev1.Event]) string { return event.Object.InvolvedObject.Name })
	for _, m := range d.machines {
		if !lo.HasKey(replacements, m.name) || !m.claim.ever(initialized) {
			continue
		}
		made := m.claim[0].At
		replaced := lo.Filter(d.all, func(one disruption, _ int) bool {
			return one.reason == karpv1.DisruptionReasonUnderutilized && spans{d.view(made)}.contain(one.at)
		})
		// A shortage may leave only dearer offerings, and an overlay may have changed the prices since a launch.
		if len(replaced) == 0 || d.hindered.overlap(span{made, m.claim.since(initialized)}) || d.losses.overlap(span{made, m.claim.since(initialized).Add(d.lead)}) || d.gated("NodeOverlay") {
			continue
		}
		price, priced := priceOf(m.claim.last())
		var saved float64
		for _, one := range replaced {
			old, known := priceOf(one.claim.last())
			saved, priced = saved+old, priced && known
		}
		if !priced {
			d.verdict.NotJudged = "nodes were consolidated, and their prices are not known"
		} else if price > saved+priceError*float64(len(replaced)) {
			d.verdict.accuse("dearer", made, "consolidation launched %s at %g an hour, in place of %s and %d others at %g in all", m, price, replaced[0].machine, len(replaced)-1, saved)
		}
	}
}

// priceError is what rounding may have done to a label's price.
const priceError = 1e-6

func priceOf(claim *karpv1.NodeClaim) (float64, bool) {
	price, err := strconv.ParseFloat(claim.Labels[priceLabel], 64)
	return price, err == nil
}

// judgeCycles finds a fleet that returns to one shape again and again, each time to lose a node that it has just got.
func (d *disruptions) judgeCycles() {
	const tooMany = 3
	stirred := slices.Concat(d.hindered, d.changed, d.losses)
	for _, pod := range d.pods {
		// Karpenter warns that it may undo what the scheduler prefers, for ever.
		if hasPreferences(pod.last()) {
			stirred = append(stirred, pod.while(history.Exists)...)
		}
		if len(d.evictions[ownerOf(pod.last())]) == 0 && !daemon(pod.last()) {
			stirred = append(stirred, turns(pod, rules.Finished)...)
		} else if !pod.ever(history.Evicted) && !daemon(pod.last()) {
			stirred = append(stirred, turns(pod, rules.Finished)[1:]...)
		}
	}
	stirred = union(stirred)

	var fleet tally
	for _, m := range d.machines {
		fleet.add(m.claim.while(inService), shapeOf(m))
	}
	rounds := map[[2]int64][]disruption{}
	for _, one := range d.all {
		key := [2]int64{fleet.at(one.at), shapeOf(one.machine)}
		last, again := lo.Last(rounds[key])
		switch {
		case !again || stirred.overlap(span{last.at, one.at}):
			rounds[key] = []disruption{one}
		case one.claim[0].At.After(last.at):
			if rounds[key] = append(rounds[key], one); len(rounds[key]) == tooMany {
				d.verdict.accuse("restless/"+string(one.reason), one.at, "%s was removed as %s, for the third time from the same fleet since %s, though nothing else had changed",
					one.machine, one.reason, clock(rounds[key][0].at))
			}
		}
	}
}

// shapeOf is a number that machines of one pool and offering share. The sum of such numbers stands for a fleet.
func shapeOf(m machine) int64 {
	sum := fnv.New32a()
	for _, key := range []string{karpv1.NodePoolLabelKey, corev1.LabelInstanceTypeStable, karpv1.CapacityTypeLabelKey} {
		_, _ = sum.Write([]byte(m.claim.last().Labels[key] + " ")) // a hash never fails to write
	}
	return int64(sum.Sum32())
}

func hasPreferences(pod *corev1.Pod) bool {
	affinity := lo.FromPtr(pod.Spec.Affinity)
	return len(pod.Spec.TopologySpreadConstraints) > len(requiredSpread(&pod.Spec)) ||
		len(lo.FromPtr(affinity.NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		len(lo.FromPtr(affinity.PodAffinity).PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		len(lo.FromPtr(affinity.PodAntiAffinity).PreferredDuringSchedulingIgnoredDuringExecution) > 0
}
