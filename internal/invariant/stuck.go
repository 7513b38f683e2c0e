package invariant

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// Karpenter's own times. They are written out so that a change in Karpenter cannot move them.
const (
	launchTimeout       = 5 * time.Minute
	registrationTimeout = 15 * time.Minute
	// validation is how long it waits before it checks a consolidation again.
	validation = 15 * time.Second
	// consolidationMemory is how long it trusts that there is nothing to consolidate.
	consolidationMemory = 5 * time.Minute
)

// stuck judges states that ought to pass.
type stuck struct {
	*record
	verdict Verdict
	// free is when nothing outside Karpenter held it up, and synced when no NodeClaim's launch did either.
	free, synced spans
	// calm is when nothing kept it from consolidating.
	calm spans
	// timed is when its timers ran, which they do even if the cloud fails.
	timed spans
	// patience is several rounds of the disruption loop, which takes longer with more nodes.
	patience time.Duration
	// looks counts those at the whole cluster.
	looks int
}

func judgeStuck(r *record) Verdict {
	s := stuck{record: r}
	s.patience = time.Minute + r.lead + time.Duration(min(r.History.NodeClaims().Most(history.Exists), 240))*time.Second
	// A sick node holds up nothing but its own pods.
	s.free = r.run().without(union(r.cutOff, r.faulted(func(t fault.Type) bool { return t.Layer() != fault.KubeletLayer && t != fault.Drifts })))
	s.synced = s.free.without(r.unlaunched).lasting(s.patience)
	s.calm = s.findCalm()
	s.timed = r.run().without(union(r.cutOff, r.faulted(func(t fault.Type) bool { return t == fault.APILatency })))
	for _, m := range r.machines {
		// Karpenter leaves alone an instance that has several NodeClaims.
		if len(r.byInstance[m.providerID]) <= 1 && m.claim.ever(finalized) {
			s.judgeStart(m)
			s.judgeDisrupted(m)
			s.judgeEnd(m)
			s.judgeLingering(m)
		}
	}
	for _, pool := range r.pools {
		s.judgeReplicas(pool)
	}
	s.judgeSync()
	slices.SortStableFunc(s.verdict.Findings, func(a, b Finding) int { return a.At.Compare(b.At) })
	return s.verdict
}

// expectEnd accuses if a state lasted too long.
func (s *stuck) expectEnd(kind string, state spans, patience time.Duration, subject client.Object, what string) {
	if long, found := lo.First(state.lasting(patience)); found {
		s.verdict.accuse(kind, long.from.Add(patience), "%s had %s since %s, and nothing held it", subject, what, clock(long.from))
	}
}

func (s *stuck) judgeStart(m machine) {
	claim, staying := m.claim.last(), m.claim.while(history.Staying)
	timed := staying.and(s.timed)
	s.expectEnd("unlaunched", m.claim.while(not(launched)).and(timed), launchTimeout+s.patience, claim, "had no instance")
	s.expectEnd("unregistered", m.claim.while(launched).and(m.claim.while(not(registered))).and(timed), registrationTimeout+s.patience, claim, "not registered")

	whole := m.node.while(func(node *corev1.Node) bool {
		return takesPods(m)(node) && lo.EveryBy(lo.Keys(claim.Spec.Resources.Requests), func(name corev1.ResourceName) bool {
			return !node.Status.Allocatable.Name(name, "").IsZero()
		})
	})
	// Any other reason is about something that the history does not show, such as a DRA driver.
	seen := []string{"AwaitingReconciliation", "NodeNotFound", "NodeNotReady", "StartupTaintsExist", "KnownEphemeralTaintsExist", "ResourceNotRegistered"}
	waiting := m.claim.while(func(claim *karpv1.NodeClaim) bool {
		return registered(claim) && !rebooting(claim) && slices.Contains(seen, history.ClaimCondition(claim, karpv1.ConditionTypeInitialized).Reason)
	})
	s.expectEnd("uninitialized", waiting.and(whole).and(staying).and(s.free), s.patience, claim, "had a working Node and not initialized")
}

func (s *stuck) judgeDisrupted(m machine) {
	staying := m.claim.while(func(claim *karpv1.NodeClaim) bool {
		return history.Staying(claim) && initialized(claim) && !rebooting(claim)
	})
	tainted, picked := m.node.while(history.Tainted(karpv1.DisruptedTaintKey)).and(m.node.while(history.Staying)), m.claim.while(chosen)
	s.expectEnd("tainted", tainted.without(picked).and(staying).and(s.synced), s.patience, m.claim.last(), "been tainted for a disruption that was not under way")
	s.expectEnd("chosen", picked.and(staying).and(s.synced).without(s.starting), s.patience, m.claim.last(), "been chosen for disruption, with no replacement to wait for,")
}

func (s *stuck) judgeEnd(m machine) {
	claim := m.claim.last()
	if after := claim.Spec.ExpireAfter.Duration; after != nil {
		expired := onward(claim.CreationTimestamp.Add(*after)).and(m.claim.while(history.Staying))
		s.expectEnd("expired", expired.and(s.timed), s.patience, claim, "been past its expiry")
	}

	patience := s.patience + s.Timeouts.Terminate
	going := m.claim.while(history.Deleting).and(s.free).lasting(patience)
	if len(going) == 0 {
		return
	}
	held := slices.Concat(m.claim.while(heldByOthers), m.node.while(heldByOthers), s.attached[lo.FromPtr(m.node.last()).Name])
	for _, pod := range s.podsOn[m.providerID] {
		holds := s.mayHold(pod)
		held = append(held, pod.while(func(pod *corev1.Pod) bool { return history.Deleting(pod) || holds && !rules.Finished(pod) })...)
	}
	s.expectEnd("terminating", going.without(union(held)), patience, claim, "been terminating")
}

func heldByOthers[T client.Object](object T) bool {
	return len(lo.Without(object.GetFinalizers(), karpv1.TerminationFinalizer)) > 0
}

// mayHold reports whether a pod ever had a protection.
func (s *stuck) mayHold(pod life[*corev1.Pod]) bool {
	return pod.ever(func(pod *corev1.Pod) bool {
		selects := func(pdb life[*policyv1.PodDisruptionBudget]) bool {
			return rules.Selects(pdb[0].Object, pod) || rules.Selects(pdb.last(), pod)
		}
		return lo.HasKey(pod.Annotations, karpv1.DoNotDisruptAnnotationKey) || lo.SomeBy(s.pdbs, selects)
	})
}

// judgeReplicas finds a static pool that keeps another number of nodes than it asks for.
func (s *stuck) judgeReplicas(pool life[*karpv1.NodePool]) {
	if !pool.ever(static) {
		return
	}
	// It counts its nodes again once a minute.
	patience := time.Minute + s.patience
	for _, still := range pool.while(poolReady).and(pool.while(history.Staying)).and(s.synced).without(union(s.moving, s.changed)).lasting(patience) {
		at := still.from.Add(patience)
		state := pool.latest(still.from)
		if settings, _ := s.History.ControllerAt(at); !static(state) || !settings.FeatureGates["StaticCapacity"] {
			continue
		}
		nodes := int64(lo.CountBy(s.claimsAt(still.from), func(claim *karpv1.NodeClaim) bool { return claim.Labels[karpv1.NodePoolLabelKey] == state.Name }))
		wanted, least := *state.Spec.Replicas, *state.Spec.Replicas
		if limit, set := state.Spec.Limits[nodesResource]; set {
			least = min(least, limit.Value())
		}
		const text = "%s had had %d nodes since %s, and asks for %d"
		// The pool's other requirements may leave fewer values than minValues asks for.
		if nodes < least && !hasMinValues(state) {
			s.verdict.accuse("replicas/too-few", at, text, state, nodes, clock(still.from), wanted)
		} else if nodes > wanted {
			s.verdict.accuse("replicas/too-many", at, text, state, nodes, clock(still.from), wanted)
		}
	}
}

func (s *stuck) judgeSync() {
	for _, scrape := range s.scrapes {
		for _, gauge := range scrape.named["karpenter_cluster_state_unsynced_time_seconds"] {
			unsynced := spans{{scrape.at.Add(-time.Duration(gauge.value * float64(time.Second))), scrape.at}}
			if long, found := lo.First(unsynced.and(s.synced).lasting(s.patience)); found {
				s.verdict.accuse("unsynced", scrape.at, "Karpenter's state had not been in sync since %s, though every NodeClaim was launched", clock(long.from))
				return
			}
		}
	}
}
