package fleet

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

const (
	// SeenAtAnnotation holds the time at which a snapshot saw a Node.
	SeenAtAnnotation = "sawhorse.test/seen-at"
	// outdated takes the place of the hash or image of a NodeClaim that has drifted.
	outdated = "outdated"
)

// Running is the nodes and pods of a live cluster, with which a rehearsal begins.
type Running struct {
	// SeenAt is zero unless the files tell it.
	SeenAt time.Time
	Nodes  []*RunningNode
	// Pods are those that have an owner, which is named by their WorkloadAnnotation.
	Pods []*corev1.Pod
}

// RunningNode is a Node, with its NodeClaim if Karpenter manages it.
type RunningNode struct {
	*corev1.Node
	Claim *karpv1.NodeClaim
}

// takeRunning takes the Nodes, the NodeClaims and their pods out of the first batch. It changes nothing if that has no node.
func (a *adapter) takeRunning(batches [][]manifest.Document) (err error) {
	nodes, claims := map[string]*corev1.Node{}, map[string]*karpv1.NodeClaim{}
	var rest []manifest.Document
	for _, d := range batches[0] {
		switch d.GroupVersionKind().GroupKind().String() {
		case "Node":
			nodes[d.GetName()], err = decoded[corev1.Node](d)
		case "NodeClaim.karpenter.sh":
			claims[d.GetName()], err = decoded[karpv1.NodeClaim](d)
		default:
			rest = append(rest, d)
		}
		if err != nil {
			return err
		}
		if max(len(nodes), len(claims)) > mostNodes {
			return d.Errorf(nil, "more than %d nodes are too many to rehearse; leave out some NodePools, with their nodes and pods", mostNodes)
		}
	}
	if len(nodes)+len(claims) == 0 {
		return nil
	}
	a.incomplete = true              // so that no pods are made up for them
	delete(nodes, "sawhorse-anchor") // every cluster of the fake cloud has its own
	a.pairNodes(nodes, claims, rest)
	batches[0] = a.takePods(rest)
	matchSnapshot(batches)
	return nil
}

// decoded ignores unknown fields, since the cluster's versions of Kubernetes and Karpenter may be newer.
func decoded[T any](d manifest.Document) (*T, error) {
	typed := new(T)
	if err := d.Decode(typed); err != nil && !errors.Is(err, manifest.ErrUnknownField) {
		return nil, err
	}
	return typed, nil
}

// pairNodes finds the NodeClaim of each Node. Where the files have only one of the two, it works out the other.
func (a *adapter) pairNodes(nodes map[string]*corev1.Node, claims map[string]*karpv1.NodeClaim, documents []manifest.Document) {
	pools := lo.FilterSliceToMap(documents, func(d manifest.Document) (string, manifest.Document, bool) {
		return d.GetName(), d, d.GetKind() == "NodePool"
	})
	byNode := map[string]*karpv1.NodeClaim{}
	var unsettled, unmanaged, unhealthy []string
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		claim := claims[name]
		node := cmp.Or(claim.Status.NodeName, name)
		// One that is being rebooted keeps this label, though not the condition.
		up := history.ClaimCondition(claim, karpv1.ConditionTypeInitialized).Status == metav1.ConditionTrue ||
			lo.FromPtr(nodes[node]).Labels[karpv1.NodeInitializedLabelKey] == "true"
		if !up || claim.DeletionTimestamp != nil {
			unsettled = append(unsettled, node)
			delete(nodes, node)
			continue
		}
		if byNode[node] = claim; nodes[node] == nil {
			nodes[node] = &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: node, CreationTimestamp: claim.CreationTimestamp, Labels: map[string]string{corev1.LabelHostname: node}},
				Spec:       corev1.NodeSpec{Taints: claim.Spec.Taints},
				Status:     corev1.NodeStatus{Capacity: claim.Status.Capacity, Allocatable: claim.Status.Allocatable},
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		node, claim := nodes[name], byNode[name]
		if node.DeletionTimestamp != nil {
			unsettled = append(unsettled, name)
			continue
		}
		a.noteSeen(node)
		if ready := history.NodeCondition(node, corev1.NodeReady).Status; ready != "" && ready != corev1.ConditionTrue {
			unhealthy = append(unhealthy, name)
		}
		node.Labels = lo.Assign(lo.FromPtr(claim).Labels, node.Labels)
		if pool, found := pools[node.Labels[karpv1.NodePoolLabelKey]]; found {
			claim = runningClaim(claim, node, pool)
		} else {
			if node.Labels[karpv1.NodePoolLabelKey] != "" {
				unmanaged = append(unmanaged, name)
			}
			claim, node.Labels = nil, lo.OmitByKeys(node.Labels, []string{karpv1.NodePoolLabelKey, karpv1.NodeRegisteredLabelKey, karpv1.NodeInitializedLabelKey})
		}
		a.Running.Nodes = append(a.Running.Nodes, &RunningNode{Node: healthy(node, claim), Claim: claim})
		if zone := node.Labels[corev1.LabelTopologyZone]; zone != "" {
			a.VolumeZones = append(a.VolumeZones, zone)
		}
	}
	a.warnOf(unsettled, "These nodes were being launched or deleted, so they are left out and their pods begin as pending")
	a.warnOf(unmanaged, "The NodePools of these nodes are not in the files, so Karpenter never replaces them")
	a.warnOf(unhealthy, "These nodes were not Ready, but begin healthy; a scenario can make them fail again")
}

func (a *adapter) warnOf(names []string, what string) {
	if len(names) > 0 {
		a.notes.Warnings.Add("%s: %s", what, some(names))
	}
}

// noteSeen goes by the kubelets' reports in the output of kubectl, which are at most five minutes old.
func (a *adapter) noteSeen(node *corev1.Node) {
	seen, _ := time.Parse(time.RFC3339, node.Annotations[SeenAtAnnotation]) // unset is zero
	if seen = lo.CoalesceOrEmpty(seen, history.NodeCondition(node, corev1.NodeReady).LastHeartbeatTime.Time); !seen.IsZero() {
		a.Running.SeenAt = lo.Latest(a.Running.SeenAt, seen, node.CreationTimestamp.Time).UTC()
	}
}

// healthy returns what lasts of a Node: not its conditions, nor the taints that come and go with them or with Karpenter's work.
func healthy(node *corev1.Node, claim *karpv1.NodeClaim) *corev1.Node {
	passing := append([]corev1.Taint{karpv1.DisruptedNoScheduleTaint}, lo.FromPtr(claim).Spec.StartupTaints...)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, CreationTimestamp: node.CreationTimestamp, Labels: node.Labels, Annotations: protections(node)},
		Spec: corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: lo.Reject(node.Spec.Taints, func(taint corev1.Taint, _ int) bool {
			return strings.HasPrefix(taint.Key, "node.kubernetes.io/") || scheduling.IsKnownEphemeralTaint(&taint) ||
				lo.SomeBy(passing, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
		})},
		Status: corev1.NodeStatus{Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable},
	}
}

func protections(object metav1.Object) map[string]string {
	return lo.PickBy(object.GetAnnotations(), func(key, _ string) bool { return strings.HasPrefix(key, "karpenter.sh/do-not-") })
}

// runningClaim returns what lasts of a NodeClaim or, if that is nil, the one that the pool would have made.
func runningClaim(given *karpv1.NodeClaim, node *corev1.Node, pool manifest.Document) *karpv1.NodeClaim {
	if given == nil {
		typed, _ := decoded[karpv1.NodePool](pool) // what is wrong with it is reported when it is adapted
		template := lo.FromPtr(typed).Spec.Template.Spec
		if valueAt(pool.Object, "spec", "template", "spec", "expireAfter") == nil {
			template.ExpireAfter = karpv1.MustParseNillableDuration("720h")
		}
		given = &karpv1.NodeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name, CreationTimestamp: node.CreationTimestamp, Labels: lo.OmitByKeys(node.Labels, []string{corev1.LabelHostname})},
			Spec:       karpv1.NodeClaimSpec{Taints: template.Taints, ExpireAfter: template.ExpireAfter, TerminationGracePeriod: template.TerminationGracePeriod},
		}
	}
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: given.Name, CreationTimestamp: given.CreationTimestamp, Labels: lo.Assign(given.Labels), Annotations: protections(given)},
		Spec: karpv1.NodeClaimSpec{
			Taints: given.Spec.Taints, StartupTaints: given.Spec.StartupTaints, Requirements: []karpv1.NodeSelectorRequirementWithMinValues{},
			ExpireAfter: given.Spec.ExpireAfter, TerminationGracePeriod: given.Spec.TerminationGracePeriod,
		},
		Status: karpv1.NodeClaimStatus{
			NodeName: node.Name, Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable, LastPodEventTime: given.Status.LastPodEventTime,
		},
	}
	claim.Labels[karpv1.NodePoolLabelKey] = pool.GetName()
	met := func(condition, reason string) {
		since := lo.CoalesceOrEmpty(history.ClaimCondition(given, condition).LastTransitionTime, given.CreationTimestamp)
		claim.Status.Conditions = append(claim.Status.Conditions,
			status.Condition{Type: condition, Status: metav1.ConditionTrue, Reason: reason, LastTransitionTime: since, ObservedGeneration: 1})
	}
	for _, condition := range []string{karpv1.ConditionTypeLaunched, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized, status.ConditionReady} {
		met(condition, condition)
	}
	// Karpenter gives a NodeClaim with no hash that of its pool, so only one that had drifted drifts here.
	if drifted := history.ClaimCondition(given, karpv1.ConditionTypeDrifted); drifted.Status == metav1.ConditionTrue {
		met(karpv1.ConditionTypeDrifted, drifted.Reason)
		switch drifted.Reason {
		case "RequirementsDrifted": // which follows from its labels
		case "NodePoolDrifted":
			claim.Annotations[karpv1.NodePoolHashAnnotationKey], claim.Annotations[karpv1.NodePoolHashVersionAnnotationKey] = outdated, karpv1.NodePoolHashVersion
		default:
			claim.Status.ImageID = outdated
		}
	}
	return claim
}
