package invariant

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

var consolidatable = claimIs(karpv1.ConditionTypeConsolidatable)

// findCalm leaves out the times at which a node that is not Ready may use up a budget, or a pending pod be nominated.
func (s *stuck) findCalm() spans {
	busy := slices.Concat(s.moving, s.changed)
	for _, node := range s.nodes {
		busy = append(busy, node.while(not(history.Ready))...)
	}
	for _, pod := range s.pods {
		busy = append(busy, pod.while(not(bound))...)
	}
	return s.synced.without(union(busy)).lasting(s.patience)
}

// judgeLingering finds a node that drift or consolidation ought to remove, and that nothing protects.
func (s *stuck) judgeLingering(m machine) {
	// A buffer keeps nodes on purpose, and a Node that was edited may lack a label that Karpenter needs.
	if len(s.calm) == 0 || len(m.node) == 0 || s.gated("CapacityBuffer") || len(s.edits["Node/"+m.node.last().Name]) > 0 {
		return
	}
	held := m.node.while(func(node *corev1.Node) bool { return lo.HasKey(node.Annotations, karpv1.DoNotDisruptAnnotationKey) })
	var busy spans
	for _, pod := range s.podsOn[m.providerID] {
		held = slices.Concat(held, s.unevictable(pod), pod.while(func(pod *corev1.Pod) bool {
			return history.Deleting(pod) || lo.HasKey(pod.Annotations, karpv1.DoNotDisruptAnnotationKey)
		}))
		if !daemon(pod.last()) {
			busy = append(busy, pod.while(history.Exists)...)
		}
	}
	free, pool := m.node.while(history.Exists).and(s.calm).without(union(held)), s.pools[m.pool]
	open := func(reason karpv1.DisruptionReason) spans {
		return free.and(pool.while(func(pool *karpv1.NodePool) bool {
			return poolReady(pool) && history.Staying(pool) && lo.EveryBy(pool.Spec.Disruption.Budgets, func(b karpv1.Budget) bool {
				return b.Schedule == nil && rules.Allowed([]karpv1.Budget{b}, reason, 1, forever) > 0
			})
		}))
	}
	s.judgeDrifted(m, m.claim.while(isDrifted).and(open(karpv1.DisruptionReasonDrifted)))

	patience := consolidationMemory + 4*s.lead
	ripe := m.claim.while(consolidatable).and(pool.while(func(pool *karpv1.NodePool) bool {
		return !static(pool) && pool.Spec.Disruption.ConsolidateAfter.Duration != nil
	}))
	s.expectEnd("empty", ripe.and(open(karpv1.DisruptionReasonEmpty)).without(union(busy)), patience, m.claim.last(), "been empty and consolidatable")
	eager := pool.while(func(pool *karpv1.NodePool) bool {
		return pool.Spec.Disruption.ConsolidationPolicy == karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized
	})
	s.judgeUnderused(m, ripe.and(open(karpv1.DisruptionReasonUnderutilized)).and(eager).and(union(busy)), patience)
}

// seenDuring returns the cluster as it was first observed in a state that lasted.
func (s *stuck) seenDuring(state spans, patience time.Duration) (_ cluster, long span, found bool) {
	for _, long := range state.lasting(patience) {
		if o, observed := lo.Find(s.Observations, func(o Observation) bool { return o.At.After(long.from) && !o.At.After(long.to.Add(history.Skew)) }); observed {
			// Each of these takes a look at the whole cluster, and the work must stay linear.
			const most = 20
			if s.looks++; s.looks > most || s.shortages().overlap(long) {
				break
			}
			o.At = lo.Earliest(o.At, long.to.Add(-time.Nanosecond))
			return s.clusterAt(o), long, true
		}
	}
	return cluster{}, span{}, false
}

// judgeDrifted finds a drifted node whose pods could all have a new one.
func (s *stuck) judgeDrifted(m machine, state spans) {
	c, long, found := s.seenDuring(state, s.patience)
	if !found {
		return
	}
	pool, need := s.pools[m.pool].latest(long.from), "static"
	if static(pool) {
		settings, _ := s.History.ControllerAt(long.from)
		if limited(pool) || !settings.FeatureGates["StaticCapacity"] || !c.canLaunch(pool) {
			return
		}
	} else {
		c, pods := c.without(m.node.last().Name)
		// Whether several pods have a place each is not whether they all have one.
		if len(pods) > 1 && (lo.SomeBy(pods, constrainsOthers) || lo.SomeBy(c.pools, limited)) || lo.SomeBy(pods, func(pod *corev1.Pod) bool {
			_, servable := c.nodeFor(pod)
			return !servable
		}) {
			return
		}
		need = hardestNeed(lo.FirstOr(pods, &corev1.Pod{}))
	}
	s.verdict.accuse("drifted/"+need, long.from.Add(s.patience), "%s had been drifted since %s, and nothing held it. Karpenter said: %s", m, clock(long.from), s.lastWord(m, "DisruptionBlocked"))
}

// judgeUnderused finds a node whose pods all fit on one other, and ask for nothing but room and labels.
func (s *stuck) judgeUnderused(m machine, state spans, patience time.Duration) {
	c, long, found := s.seenDuring(state, patience)
	if !found {
		return
	}
	c, pods := c.without(m.node.last().Name)
	plain := func(pod *corev1.Pod) bool {
		return !constrainsOthers(pod) && !hasPreferences(pod) && !hasClaims(pod) && !unsupported(pod) && len(hostPorts(pod)) == 0 &&
			len(lo.FromPtr(requiredNodeAffinity(pod)).NodeSelectorTerms) <= 1 &&
			lo.EveryBy(c.placed, func(other *corev1.Pod) bool { return len(repelledKeys(pod, other)) == 0 })
	}
	if len(pods) == 0 || !lo.EveryBy(pods, plain) {
		return
	}
	podsOn := lo.GroupBy(c.placed, func(pod *corev1.Pod) string { return pod.Spec.NodeName })
	for _, other := range s.machines {
		// Karpenter moves no pod to a node that is itself waiting out consolidateAfter.
		node := c.nodes[lo.FromPtr(other.node.last()).Name]
		if node == nil || !other.claim.throughout(long, consolidatable) || len(node.Spec.Taints) > 0 || node.Spec.Unschedulable {
			continue
		}
		// Karpenter also leaves room for a DaemonSet that has no pod there.
		staying := podsOn[node.Name]
		daemons := lo.Reject(c.daemonsOf(&karpv1.NodePool{}), func(daemon *corev1.Pod, _ int) bool {
			return lo.SomeBy(staying, func(pod *corev1.Pod) bool { return ownerOf(pod) == ownerOf(daemon) })
		})
		if lo.EveryBy(pods, func(pod *corev1.Pod) bool { return selectsNode(pod, node) }) && within(requestsOf(slices.Concat(pods, staying, daemons)...), node.Status.Allocatable) {
			s.verdict.accuse("underused", long.from.Add(patience), "%s had been consolidatable since %s, and its pods would all fit on %s. Karpenter said: %s",
				m, clock(long.from), other, s.lastWord(m, "Unconsolidatable"))
			return
		}
	}
}

func (s *stuck) lastWord(m machine, reason string) string {
	return lo.CoalesceOrEmpty(lo.FromPtr(lo.LastOrEmpty(s.History.Events().FromKarpenter().About(m.name).Saying(reason)).Object).Message, "nothing")
}
