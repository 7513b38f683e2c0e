package invariant

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelper "k8s.io/component-helpers/storage/volume"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules/requirement"
)

// cluster is all that bears on a pod's place at one time. It looks for a node that the scheduler would surely accept,
// and so answers no wherever it is in doubt.
type cluster struct {
	*record
	Observation
	pools []*karpv1.NodePool
	nodes map[string]*corev1.Node
	// placed are the pods that take room on a Node.
	placed []*corev1.Pod
}

func (r *record) clusterAt(o Observation) cluster {
	c := cluster{record: r, Observation: o, pools: r.poolsAt(o.At), nodes: lo.KeyBy(existing(r.nodes, o.At), (*corev1.Node).GetName)}
	c.placed = lo.Filter(existing(r.pods, o.At), func(pod *corev1.Pod, _ int) bool { return occupies(pod) && c.nodes[pod.Spec.NodeName] != nil })
	return c
}

// without takes a Node away, and returns those of its pods that would need another.
func (c cluster) without(node string) (_ cluster, displaced []*corev1.Pod) {
	c.nodes = lo.OmitByKeys(c.nodes, []string{node})
	displaced, c.placed = lo.FilterReject(c.placed, func(pod *corev1.Pod, _ int) bool { return pod.Spec.NodeName == node })
	return c, lo.Reject(displaced, func(pod *corev1.Pod, _ int) bool { return daemon(pod) })
}

// canLaunch reports whether a pool's requirements leave it an offering.
func (c cluster) canLaunch(pool *karpv1.NodePool) bool {
	offerings := c.offeringsOf(pool)
	providers := providersKeys(offerings)
	return !hasMinValues(pool) && lo.SomeBy(offerings, func(o provider.Offering) bool { return len(nodesOf(pool, o, providers, &corev1.Pod{})) > 0 })
}

func hasMinValues(pool *karpv1.NodePool) bool {
	return lo.SomeBy(pool.Spec.Template.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool { return r.MinValues != nil })
}

func providersKeys(offerings []provider.Offering) map[string]bool {
	keys := map[string]bool{}
	for _, offering := range offerings {
		for key := range offering.Labels {
			keys[key] = true
		}
	}
	return keys
}

// nodeFor returns a Node that a pool could launch within its limits, and that would take the pod.
func (c cluster) nodeFor(pod *corev1.Pod) (*corev1.Node, bool) {
	resizes := func(overlay karpv1alpha1.NodeOverlay) bool { return len(overlay.Spec.Capacity) > 0 }
	if len(pod.Spec.ResourceClaims) > 0 || lo.SomeBy(c.Overlays.Items, resizes) || unsupported(pod) {
		return nil, false
	}
	volumesAllow, othersAllow := c.volumesOf(pod), c.othersOf(pod)
	for _, pool := range c.pools {
		if !servesPods(pool) || !tolerates(pod, pool.Spec.Template.Spec.Taints) || hasMinValues(pool) {
			continue
		}
		daemons := c.daemonsOf(pool)
		if lo.SomeBy(daemons, func(daemon *corev1.Pod) bool { return interfere(pod, daemon) }) {
			continue
		}
		requests, room, offerings := requestsOf(append(daemons, pod)...), c.roomOf(pool), c.offeringsOf(pool)
		providers := providersKeys(offerings)
		for _, offering := range offerings {
			if !within(requests, offering.Allocatable) || !within(lo.PickByKeys(withNode(offering.Capacity), lo.Keys(room)), room) {
				continue
			}
			for _, node := range nodesOf(pool, offering, providers, pod) {
				if selectsNode(pod, node) && volumesAllow(node) && othersAllow(node) {
					return node, true
				}
			}
		}
	}
	return nil, false
}

// unsupported reports whether a pod asks for what Karpenter says it does not do: to select a node by a field or by its
// name, or by a label of Karpenter's own domain that a launch does not decide.
func unsupported(pod *corev1.Pod) bool {
	decided := []string{karpv1.NodePoolLabelKey, karpv1.CapacityTypeLabelKey}
	byField := func(term corev1.NodeSelectorTerm) bool { return len(term.MatchFields) > 0 }
	return lo.SomeBy(lo.FromPtr(requiredNodeAffinity(pod)).NodeSelectorTerms, byField) || lo.SomeBy(selectedKeys(pod), func(key string) bool {
		return key == corev1.LabelHostname || strings.Contains(key, "karpenter.sh/") && !slices.Contains(decided, key)
	})
}

func selectedKeys(pod *corev1.Pod) []string {
	keys := lo.Keys(pod.Spec.NodeSelector)
	for _, term := range lo.FromPtr(requiredNodeAffinity(pod)).NodeSelectorTerms {
		keys = append(keys, lo.Map(term.MatchExpressions, func(e corev1.NodeSelectorRequirement, _ int) string { return e.Key })...)
	}
	return keys
}

// offeringsOf leaves out reservations, which may be full.
func (c cluster) offeringsOf(pool *karpv1.NodePool) []provider.Offering {
	var all []provider.Offering
	if c.Offerings != nil {
		all = c.Offerings(pool.Name)
	} else if len(c.edits[classOf(pool)]) == 0 {
		for _, m := range c.machines {
			claim := m.claim.last()
			if m.pool == pool.Name && sameTemplate(claim, pool) && m.claim.ever(initialized) && len(m.node) > 0 && len(c.edits["Node/"+m.node.last().Name]) == 0 {
				all = append(all, provider.Offering{Labels: m.node.last().Labels, Capacity: claim.Status.Capacity, Allocatable: claim.Status.Allocatable})
			}
		}
	}
	return lo.Reject(all, func(o provider.Offering, _ int) bool {
		return o.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeReserved
	})
}

// nodesOf returns the Nodes that a pool can make of an offering: one for each choice among the values that it lists
// for labels of the user's own. providers has the keys that are the provider's to set.
func nodesOf(pool *karpv1.NodePool, offering provider.Offering, providers map[string]bool, pod *corev1.Pod) []*corev1.Node {
	const most = 64
	required := requirement.Of(pool)
	choices := []map[string]string{lo.Assign(lo.OmitByValues(offering.Labels, []string{""}), map[string]string{karpv1.NodePoolLabelKey: pool.Name, corev1.LabelHostname: "a new node"})}
	for _, r := range required {
		value, set := choices[0][r.Key]
		optional := r.Operator == corev1.NodeSelectorOpNotIn || r.Operator == corev1.NodeSelectorOpDoesNotExist
		own := !providers[r.Key] && !strings.Contains(r.Key, "karpenter") && !strings.Contains(r.Key, "kubernetes.io/") && !strings.Contains(r.Key, "k8s.")
		switch {
		case set && required.Allows(r.Key, value):
		case set, !own && !optional:
			return nil
		case r.Operator == corev1.NodeSelectorOpIn:
			choices = lo.Subset(lo.FlatMap(choices, func(chosen map[string]string, _ int) []map[string]string {
				return lo.FilterMap(r.Values, func(value string, _ int) (map[string]string, bool) {
					return lo.Assign(chosen, map[string]string{r.Key: value}), required.Allows(r.Key, value)
				})
			}), 0, most)
			if len(choices) == 0 {
				return nil
			}
		case !optional || slices.Contains(selectedKeys(pod), r.Key): // Karpenter makes up a value
			return nil
		}
	}
	return lo.Map(choices, func(labels map[string]string, _ int) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}}
	})
}

// daemonsOf has a pod for each DaemonSet that may run in a pool, whichever nodes it selects.
func (c cluster) daemonsOf(pool *karpv1.NodePool) []*corev1.Pod {
	return lo.FilterMap(c.DaemonSets.Items, func(set appsv1.DaemonSet, _ int) (*corev1.Pod, bool) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, UID: set.UID, Labels: set.Spec.Template.Labels}, Spec: *set.Spec.Template.Spec.DeepCopy()}
		// A pod's limits become its requests where it has none, which a template's do not.
		for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
			for i := range containers {
				containers[i].Resources.Requests = lo.Assign(containers[i].Resources.Limits, containers[i].Resources.Requests)
			}
		}
		// So admission may have added to a pod that runs.
		if running, found := lo.Find(c.placed, func(p *corev1.Pod) bool { return ownerOf(p) == set.UID }); found && !within(requestsOf(running), requestsOf(pod)) {
			pod = running
		}
		return pod, tolerates(pod, pool.Spec.Template.Spec.Taints)
	})
}

// interfere reports whether a DaemonSet's pod may keep another off a node by more than its size.
func interfere(pod, daemon *corev1.Pod) bool {
	counted := func(c corev1.TopologySpreadConstraint) bool { return selectsPod(c.LabelSelector, daemon) }
	return lo.Some(hostPorts(pod), hostPorts(daemon)) || len(repelledKeys(pod, daemon)) > 0 || lo.SomeBy(requiredSpread(&pod.Spec), counted) || hasClaims(daemon)
}

// roomOf is what a pool has left of each limit.
func (c cluster) roomOf(pool *karpv1.NodePool) corev1.ResourceList {
	used := corev1.ResourceList{}
	for _, claim := range c.claimsAt(c.At) {
		if claim.Labels[karpv1.NodePoolLabelKey] == pool.Name {
			addTo(used, withNode(claim.Status.Capacity))
		}
	}
	return lo.MapValues(pool.Spec.Limits, func(limit resource.Quantity, name corev1.ResourceName) resource.Quantity {
		left := limit.DeepCopy()
		left.Sub(used[name])
		return left
	})
}

const nodesResource corev1.ResourceName = "nodes"

func withNode(capacity corev1.ResourceList) corev1.ResourceList {
	return lo.Assign(capacity, corev1.ResourceList{nodesResource: resource.MustParse("1")})
}

// volumesOf returns the test for a Node that can have a pod's volumes. It knows of one volume to a pod, since a node
// may not take more.
func (c cluster) volumesOf(pod *corev1.Pod) func(*corev1.Node) bool {
	never := func(*corev1.Node) bool { return false }
	names := lo.FilterMap(pod.Spec.Volumes, func(v corev1.Volume, _ int) (string, bool) {
		if v.Ephemeral != nil {
			return ephemeral.VolumeClaimName(pod, &v), true
		}
		return lo.FromPtr(v.PersistentVolumeClaim).ClaimName, v.PersistentVolumeClaim != nil
	})
	if len(names) != 1 {
		return func(*corev1.Node) bool { return len(names) == 0 }
	}
	claim, found := lo.Find(c.Claims.Items, func(claim corev1.PersistentVolumeClaim) bool {
		return claim.Namespace == pod.Namespace && claim.Name == names[0]
	})
	if !found || history.Deleting(&claim) || slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) {
		return never
	}
	if claim.Spec.VolumeName != "" {
		volume, found := lo.Find(c.Volumes.Items, func(volume corev1.PersistentVolume) bool { return volume.Name == claim.Spec.VolumeName })
		return func(node *corev1.Node) bool {
			return found && history.Staying(&volume) && claim.Status.Phase == corev1.ClaimBound && volumehelper.CheckNodeAffinity(&volume, node.Labels) == nil
		}
	}
	class, found := lo.Find(c.StorageClasses.Items, func(class storagev1.StorageClass) bool {
		return class.Name == volumehelper.GetPersistentVolumeClaimClass(&claim)
	})
	if !found || lo.FromPtr(class.VolumeBindingMode) != storagev1.VolumeBindingWaitForFirstConsumer || strings.HasPrefix(class.Provisioner, "kubernetes.io/") ||
		lo.HasKey(claim.Annotations, volumehelper.AnnSelectedNode) {
		return never
	}
	return func(node *corev1.Node) bool {
		return len(class.AllowedTopologies) == 0 || lo.SomeBy(class.AllowedTopologies, func(term corev1.TopologySelectorTerm) bool {
			return lo.EveryBy(term.MatchLabelExpressions, func(e corev1.TopologySelectorLabelRequirement) bool {
				return slices.Contains(e.Values, node.Labels[e.Key])
			})
		})
	}
}

// othersOf returns the test for a new Node that the other pods leave open to a pod.
func (c cluster) othersOf(pod *corev1.Pod) func(*corev1.Node) bool {
	type domain struct{ key, value string }
	domainOf := func(other *corev1.Pod, key string) domain {
		return domain{key, c.nodes[other.Spec.NodeName].Labels[key]}
	}
	closed := map[domain]bool{}
	for _, other := range c.placed {
		for _, key := range repelledKeys(pod, other) {
			closed[domainOf(other, key)] = true
		}
	}
	// The scheduler wants one pod that meets all the terms of affinity.
	terms := requiredAffinity(&pod.Spec)
	company := lo.Filter(c.placed, func(other *corev1.Pod, _ int) bool {
		return history.Staying(other) && lo.EveryBy(terms, func(term corev1.PodAffinityTerm) bool { return surelyMeans(term, pod, other) })
	})
	spreads := lo.Map(requiredSpread(&pod.Spec), func(s corev1.TopologySpreadConstraint, _ int) func(*corev1.Node) bool { return c.spreadOf(pod, s) })
	return func(node *corev1.Node) bool {
		for key := range closed {
			if node.Labels[key.key] == key.value { // which also holds if neither node has the label, and is in doubt
				return false
			}
		}
		return lo.EveryBy(spreads, func(allows func(*corev1.Node) bool) bool { return allows(node) }) &&
			lo.EveryBy(requiredAntiAffinity(&pod.Spec), func(term corev1.PodAffinityTerm) bool { return lo.HasKey(node.Labels, term.TopologyKey) }) &&
			lo.EveryBy(terms, func(term corev1.PodAffinityTerm) bool {
				value, labelled := node.Labels[term.TopologyKey]
				return labelled && lo.SomeBy(company, func(other *corev1.Pod) bool { return domainOf(other, term.TopologyKey).value == value })
			})
	}
}

// repelledKeys are the topology keys by which either of two pods may keep away from the other.
func repelledKeys(a, b *corev1.Pod) []string {
	keys := func(of, other *corev1.Pod) []string {
		return lo.FilterMap(requiredAntiAffinity(&of.Spec), func(term corev1.PodAffinityTerm, _ int) (string, bool) {
			return term.TopologyKey, mayMean(term, of, other)
		})
	}
	return append(keys(a, b), keys(b, a)...)
}

// spreadOf returns the test for a new Node that keeps a pod within its skew. Karpenter also counts domains that have no
// Node yet, which is its design, so each that any pool names or can launch in counts here.
func (c cluster) spreadOf(pod *corev1.Pod, spread corev1.TopologySpreadConstraint) func(*corev1.Node) bool {
	key := spread.TopologyKey
	most, fewest := map[string]int32{}, map[string]int32{}
	for _, other := range c.placed {
		if node := c.nodes[other.Spec.NodeName]; other.Namespace == pod.Namespace && selectsPod(spread.LabelSelector, other) {
			most[node.Labels[key]]++
			alike := maps.Equal(lo.PickByKeys(other.Labels, spread.MatchLabelKeys), lo.PickByKeys(pod.Labels, spread.MatchLabelKeys))
			labelled := lo.EveryBy(requiredSpread(&pod.Spec), func(s corev1.TopologySpreadConstraint) bool { return lo.HasKey(node.Labels, s.TopologyKey) })
			if alike && labelled && history.Staying(other) && selectsNode(pod, node) && tolerates(pod, node.Spec.Taints) {
				fewest[node.Labels[key]]++
			}
		}
	}
	var least int32
	if c.Offerings != nil && spread.MinDomains == nil && key != corev1.LabelHostname {
		domains := lo.MapToSlice(c.nodes, func(_ string, node *corev1.Node) string { return node.Labels[key] })
		for _, pool := range c.pools {
			required := requirement.Of(pool)
			for _, r := range required {
				if r.Key == key {
					domains = append(domains, r.Values...)
				}
			}
			offerings := c.Offerings(pool.Name)
			if len(offerings) == 0 {
				domains = append(domains, requirement.Unheard)
			}
			domains = append(domains, lo.FilterMap(offerings, func(o provider.Offering, _ int) (string, bool) {
				ruledOut := func(r corev1.NodeSelectorRequirement) bool {
					return o.Labels[r.Key] != "" && !required.Allows(r.Key, o.Labels[r.Key])
				}
				return o.Labels[key], !slices.ContainsFunc(required, ruledOut)
			})...)
		}
		least = lo.Min(lo.Map(lo.Compact(domains), func(domain string, _ int) int32 { return fewest[domain] }))
	}
	return func(node *corev1.Node) bool {
		value, labelled := node.Labels[key]
		return labelled && most[value]+1-least <= spread.MaxSkew
	}
}
