package invariant

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// record is the evidence, indexed so that judging takes about linear time.
type record struct {
	Evidence
	// lead is how old the view may be on which Karpenter acts, unless delays make it older.
	lead   time.Duration
	delays []delay

	machines []machine
	// byInstance has more than one machine for a provider ID only where a spec forged a NodeClaim.
	byInstance map[string][]machine
	nodes      []life[*corev1.Node]
	pods       []life[*corev1.Pod]
	pdbs       []life[*policyv1.PodDisruptionBudget]
	pools      map[string]life[*karpv1.NodePool]
	marks      map[history.MarkKind][]history.Mark
	// edits has the times at which the spec edited each Kind/name.
	edits map[string][]time.Time
	// breakers are made when a repair first needs them.
	breakers map[breakerKey]*breaker

	// podsOn has the pods that were bound to each instance, by its provider ID, and hostOf the reverse.
	podsOn map[string][]life[*corev1.Pod]
	hostOf map[types.UID]string
	// attached is when each Node had a PersistentVolume, by its name.
	attached map[string]spans
	excuses
	// scrapes are the metrics of the observations that have any.
	scrapes []scrape
}

// machine is a NodeClaim with its Node, if it had one.
type machine struct {
	name, pool, providerID string

	claim life[*karpv1.NodeClaim]
	node  life[*corev1.Node]
}

func newRecord(evidence Evidence) *record {
	h := evidence.History
	evidence.Timeouts = evidence.Timeouts.WithDefaults()
	r := &record{
		Evidence: evidence,
		lead:     evidence.Timeouts.React,
		breakers: map[breakerKey]*breaker{},
		nodes:    lives(h.Nodes()),
		pods:     lives(h.Pods()),
		pdbs:     lives(h.PDBs()),
		pools:    lo.GroupBy(life[*karpv1.NodePool](h.NodePools()), func(c history.Change[*karpv1.NodePool]) string { return c.Object.Name }),
		marks:    lo.GroupBy(h.Marks(), func(mark history.Mark) history.MarkKind { return mark.Kind }),
	}
	r.edits = lo.GroupByMap(r.marks[history.Edited], func(mark history.Mark) (string, time.Time) { return mark.Object, mark.At })

	r.machines = lo.Map(lives(h.NodeClaims()), func(claim life[*karpv1.NodeClaim], _ int) machine {
		last, id := claim.last(), claim.last().Status.ProviderID
		return machine{last.Name, last.Labels[karpv1.NodePoolLabelKey], id, claim, life[*corev1.Node](h.NodeOfInstance(id))}
	})
	r.byInstance = lo.GroupBy(r.machines, func(m machine) string { return m.providerID })
	delete(r.byInstance, "")

	r.podsOn, r.hostOf = map[string][]life[*corev1.Pod]{}, map[types.UID]string{}
	for _, pod := range r.pods {
		if id := lo.FromPtr(h.NodeOfPod(history.Changes[*corev1.Pod](pod)).Last()).Spec.ProviderID; id != "" {
			r.podsOn[id], r.hostOf[pod.last().UID] = append(r.podsOn[id], pod), id
		}
	}
	r.attached = map[string]spans{}
	for _, attachment := range lives(h.VolumeAttachments()) {
		name := attachment.last().Spec.NodeName
		r.attached[name] = union(r.attached[name], attachment.while(func(a *storagev1.VolumeAttachment) bool { return a.Spec.Source.PersistentVolumeName != nil }))
	}
	r.delays = delaysOf(h)
	r.excuses, r.scrapes = r.findExcuses(), lo.FilterMap(evidence.Observations, scrapeOf)
	return r
}

// edited reports whether a change of an object that was seen at that time may be the spec's own.
func (r *record) edited(kind, name string, at time.Time) bool {
	return slices.ContainsFunc(r.edits[kind+"/"+name], spans{{at.Add(-r.lead), at.Add(history.Skew)}}.contain)
}

// mark is the first mark of a kind. One that is missing lies in the far future.
func (r *record) mark(kind history.MarkKind) history.Mark {
	return lo.FirstOr(r.marks[kind], history.Mark{At: forever})
}

// byPool groups the machines that have a pool, in order of appearance.
func (r *record) byPool() [][]machine {
	pooled := lo.Filter(r.machines, func(m machine, _ int) bool { return m.pool != "" })
	return lo.PartitionBy(pooled, func(m machine) string { return m.pool })
}

// born is all time from the NodeClaim's appearance on. Being exact among NodeClaims, it shows that a replacement
// had no part in the decision that led to it.
func (m machine) born() spans { return onward(m.claim[0].At) }

// choices are the changes by which the disruption loop chose the machine.
func (m machine) choices() life[*karpv1.NodeClaim] { return m.claim.onsets(chosen) }

var (
	chosen      = claimIs(karpv1.ConditionTypeDisruptionReason)
	rebooting   = claimIs(karpv1.ConditionTypeRebooting)
	terminating = claimIs(karpv1.ConditionTypeInstanceTerminating)
)

func claimIs(conditionType string) func(*karpv1.NodeClaim) bool {
	return func(claim *karpv1.NodeClaim) bool { return history.ClaimIs(claim, conditionType) }
}

func reasonOf(claim *karpv1.NodeClaim) karpv1.DisruptionReason {
	return karpv1.DisruptionReason(history.ClaimCondition(claim, karpv1.ConditionTypeDisruptionReason).Reason)
}

func finalized[T client.Object](object T) bool {
	return slices.Contains(object.GetFinalizers(), karpv1.TerminationFinalizer)
}

func (r *record) claimsAt(at time.Time) []*karpv1.NodeClaim {
	return lo.FilterMap(r.machines, func(m machine, _ int) (*karpv1.NodeClaim, bool) { return m.claim.at(at) })
}

func (r *record) poolsAt(at time.Time) []*karpv1.NodePool {
	return lo.FilterMap(slices.Sorted(maps.Keys(r.pools)), func(name string, _ int) (*karpv1.NodePool, bool) { return r.pools[name].at(at) })
}

// host is the machine to which a pod was bound.
func (r *record) host(pod life[*corev1.Pod]) (machine, bool) {
	return lo.First(r.byInstance[r.hostOf[pod.last().UID]])
}

// gated reports whether Karpenter ever ran with a feature gate turned on.
func (r *record) gated(gate string) bool {
	return lo.SomeBy(slices.Concat(r.marks[history.Began], r.marks[history.ControllerStarted]), func(mark history.Mark) bool {
		return lo.FromPtr(mark.Settings).FeatureGates[gate]
	})
}
