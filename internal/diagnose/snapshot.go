// Package diagnose says why Karpenter leaves a node or a pod as it is, in a live cluster or in a history.
//
// Causes come from the objects wherever they can. An event only tells what was so when it was written, so one is
// quoted only for what the objects cannot show.
package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Snapshot is a cluster at one moment of its own time.
type Snapshot struct {
	Now time.Time
	// Settings are the controller's, complete. Down is set while it does not run.
	Settings provider.Settings
	Down     bool

	Nodes      []*corev1.Node
	NodeClaims []*karpv1.NodeClaim
	NodePools  []*karpv1.NodePool
	Pods       []*corev1.Pod
	PDBs       []*policyv1.PodDisruptionBudget
	Faults     []*fault.Fault
	Events     Events
	Instances  []Instance
	// VolumeZones has the zone of each claim that is bound to one, by its namespace and name.
	VolumeZones map[string]string
}

// Instance is a machine in the cloud.
type Instance struct {
	provider.Instance
	Name     string
	Launched time.Time
}

// machine is a NodeClaim and its Node. Either may be nil, and so may the pool.
type machine struct {
	claim *karpv1.NodeClaim
	node  *corev1.Node
	pool  *karpv1.NodePool
	pods  []*corev1.Pod
}

// View is a Snapshot with its objects joined.
type View struct {
	*Snapshot
	machines []machine
}

// View joins the objects.
func (s *Snapshot) View() *View {
	v := &View{Snapshot: s}
	byInstance := lo.KeyBy(s.Nodes, func(node *corev1.Node) string { return node.Spec.ProviderID })
	delete(byInstance, "")
	claimed := map[*corev1.Node]bool{}
	for _, claim := range s.NodeClaims {
		node := byInstance[claim.Status.ProviderID]
		v.machines, claimed[node] = append(v.machines, machine{claim: claim, node: node}), true
	}
	for _, node := range s.Nodes {
		if !claimed[node] && node.Labels[karpv1.NodePoolLabelKey] != "" {
			v.machines = append(v.machines, machine{node: node})
		}
	}

	pools := lo.KeyBy(s.NodePools, (*karpv1.NodePool).GetName)
	pods := lo.GroupBy(s.Pods, func(pod *corev1.Pod) string { return pod.Spec.NodeName })
	for i := range v.machines {
		m := &v.machines[i]
		if m.pool = pools[m.label(karpv1.NodePoolLabelKey)]; m.node != nil {
			m.pods = pods[m.node.Name]
		}
	}
	slices.SortFunc(v.machines, func(a, b machine) int {
		return cmp.Or(a.created().Compare(b.created()), cmp.Compare(a.name(), b.name()))
	})
	return v
}

// name is the Node's, once there is one.
func (m machine) name() string {
	if m.node != nil {
		return m.node.Name
	}
	return m.claim.Name
}

func (m machine) created() time.Time {
	if m.claim != nil {
		return m.claim.CreationTimestamp.Time
	}
	return m.node.CreationTimestamp.Time
}

func (m machine) label(key string) string {
	return cmp.Or(lo.FromPtr(m.claim).Labels[key], lo.FromPtr(m.node).Labels[key])
}

func (m machine) condition(conditionType string) metav1.Condition {
	return history.ClaimCondition(m.claim, conditionType)
}

func (m machine) is(conditionType string) bool {
	return m.claim != nil && history.ClaimIs(m.claim, conditionType)
}

func (m machine) ready() bool { return m.node != nil && history.Ready(m.node) }

func (m machine) empty() bool { return !lo.SomeBy(m.pods, podutil.IsReschedulable) }

func (s *Snapshot) age(since time.Time) string { return span(s.Now.Sub(since)) }

// span writes a duration as kubectl does.
func span(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }
