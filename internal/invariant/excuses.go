package invariant

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

const (
	// recovery is how long Karpenter may need to win its Lease and to list everything again.
	recovery = time.Minute
	// longestBackoff is controller-runtime's. Until then each pause is twice the one before.
	longestBackoff = 1000 * time.Second
	// shortageMemory is the longest that a provider remembers a shortage, which is Azure's.
	shortageMemory = time.Hour
	// schedulerRetry is the longest that the scheduler leaves a pod untried.
	schedulerRetry = 5*time.Minute + 30*time.Second
)

// excuses are the times at which Karpenter cannot be blamed for getting nothing done.
type excuses struct {
	// cutOff is when it was down or could not rely on the Kubernetes API, and the time that it needs afterwards.
	cutOff spans
	// hindered adds every other fault.
	hindered spans
	// changed are the instants at which a user edited or deleted something, or added a Node.
	changed spans
	// unlaunched is when a NodeClaim had no instance, which Karpenter waits out before it decides anything.
	unlaunched spans
	// starting is when one was not initialized.
	starting spans
	// moving is when one was starting or leaving, and the instants at which a pool, a node or a pod changed.
	moving spans
}

func (r *record) findExcuses() excuses {
	var e excuses
	e.cutOff = union(r.down(), r.policed(), r.faulted(ofKubernetes))
	e.hindered = union(e.cutOff, r.faulted(func(fault.Type) bool { return true }))

	for _, mark := range slices.Concat(r.marks[history.Edited], r.marks[history.Deleted]) {
		e.changed = append(e.changed, instants(mark.At)...)
	}
	for _, pool := range r.pools {
		e.changed = append(e.changed, turns(pool, (*karpv1.NodePool).GetGeneration)...)
		e.moving = slices.Concat(e.moving, turns(pool, (*karpv1.NodePool).GetGeneration), turns(pool, poolReady))
	}
	for _, node := range r.nodes {
		e.moving = append(e.moving, turns(node, history.Ready)...)
		if len(r.byInstance[node.last().Spec.ProviderID]) == 0 {
			e.changed = append(e.changed, turns(node, history.Ready)...)
		}
	}
	for _, pod := range r.pods {
		e.moving = append(append(e.moving, turns(pod, history.Serving)...), turns(pod, occupies)...)
	}
	for _, m := range r.machines {
		e.unlaunched = append(e.unlaunched, m.claim.while(not(launched))...)
		e.starting = append(e.starting, m.claim.while(not(initialized))...)
		e.moving = append(e.moving, m.claim.while(not(inService))...)
	}
	e.changed, e.unlaunched, e.starting, e.moving = union(e.changed), union(e.unlaunched), union(e.starting), union(e.moving)
	return e
}

func ofKubernetes(t fault.Type) bool { return t.Layer() == fault.KubernetesLayer }

func (r *record) down() spans {
	var down spans
	for _, killed := range slices.Concat(r.marks[history.ControllerKilled], r.marks[history.ControllerStarted]) {
		started := lo.FindOrElse(r.marks[history.ControllerStarted], history.Mark{At: forever}, func(mark history.Mark) bool { return !mark.At.Before(killed.At) })
		down = append(down, span{killed.At, started.At.Add(recovery)})
	}
	return down
}

// policed is when an admission policy or webhook may have refused Karpenter's writes. The history shows only its deletion.
func (r *record) policed() spans {
	return lo.FilterMap(slices.Concat(r.marks[history.Edited], r.marks[history.Deleted]), func(mark history.Mark, _ int) (span, bool) {
		return withBackoff(span{r.mark(history.Began).At, mark.At}), strings.HasPrefix(mark.Object, "Validating") || strings.HasPrefix(mark.Object, "Mutating")
	})
}

// faulted is when faults of some types were in force, and the time that Karpenter needs afterwards.
func (r *record) faulted(types func(fault.Type) bool) spans {
	return union(lo.Map(r.inForce(types), func(one span, _ int) span { return withBackoff(one) }))
}

func (r *record) inForce(types func(fault.Type) bool) spans {
	var all spans
	for _, f := range lives(r.History.Faults()) {
		all = append(all, f.while(func(f *fault.Fault) bool { return types(f.Spec.Type) && f.Status.Phase != fault.Expired })...)
	}
	return union(all)
}

// shortages is when the provider may have kept an offering from Karpenter, because it had run out.
func (r *record) shortages() spans {
	return r.inForce(func(t fault.Type) bool { return t == fault.InsufficientCapacity || t == fault.Interrupted }).shifted(0, shortageMemory)
}

// withBackoff adds the wait for the next try of something that has failed for all of a span.
func withBackoff(failing span) span {
	return span{failing.from.Add(-history.Skew), failing.to.Add(min(failing.to.Sub(failing.from), longestBackoff) + recovery)}
}

// run is the time until clean-up.
func (r *record) run() spans { return spans{{time.Time{}, r.end()}} }

// pass is the longest that Karpenter takes to decide about a pending pod: it looks again, and then fills a batch.
func (r *record) pass() time.Duration {
	batch := 10 * time.Second
	for _, mark := range slices.Concat(r.marks[history.Began], r.marks[history.ControllerStarted]) {
		for _, flag := range []string{"batch-max-duration", "batch-idle-duration"} {
			set, _ := time.ParseDuration(lo.FromPtr(mark.Settings).Flags[flag]) // zero if it is not set
			batch = max(batch, set)
		}
	}
	return 10*time.Second + batch + r.lead
}

// wait is a span in which a pod was unschedulable, for longer than a pass and while all else stood still.
type wait struct {
	span
	pod life[*corev1.Pod]
}

// still is when nothing changed, and nothing was in Karpenter's way.
func (r *record) still() spans { return r.run().without(union(r.hindered, r.changed, r.moving)) }

func (r *record) waits() []wait {
	pass := r.pass()
	still := r.still().lasting(pass)
	departures, detachments := ends(r.pods), ends(lives(r.History.VolumeAttachments()))
	return lo.FlatMap(r.pods, func(pod life[*corev1.Pod], _ int) []wait {
		last, waiting := pod.last(), pod.while(unschedulable)
		if daemon(last) {
			return nil
		}
		untriedAfter := func(unnoticed spans) spans {
			return unnoticed.around(span{pod[0].At.Add(-history.Skew), pod.since(bound)}).shifted(0, schedulerRetry)
		}
		// A pod that seeks its own kind may go anywhere once the last of them has gone, which the scheduler does not notice.
		if lo.SomeBy(requiredAffinity(&last.Spec), func(term corev1.PodAffinityTerm) bool { return mayMean(term, last, last) }) {
			waiting = waiting.without(untriedAfter(departures))
		}
		// Nor does it notice the room that a detached volume leaves, unless the pod names a claim.
		if onlyEphemeralClaims(last) {
			atLimit := pod.while(func(pod *corev1.Pod) bool { return refusal(pod) == byVolumeLimit })
			waiting = waiting.without(untriedAfter(detachments).and(atLimit))
		}
		return lo.Map(waiting.and(still).lasting(pass), func(one span, _ int) wait { return wait{one, pod} })
	})
}

func ends[T client.Object](all []life[T]) spans {
	return instants(lo.Map(all, func(l life[T], _ int) time.Time { return l.end() })...)
}

func onlyEphemeralClaims(pod *corev1.Pod) bool {
	return lo.SomeBy(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }) &&
		lo.NoneBy(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}
