// Package diagnose shows a cluster's nodes, instances and faults, and says why Karpenter leaves each node as it is.
//
// Reasons come from the objects wherever they can. An event only tells what was so when it was written, so one is
// quoted, with its age, only for what the objects cannot show.
package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules/repair"
)

// Snapshot is a cluster at one moment of its own time.
type Snapshot struct {
	Now time.Time
	// Settings are the controller's, complete, or nil if it is down.
	Settings *provider.Settings

	Nodes      []corev1.Node
	NodeClaims []karpv1.NodeClaim
	NodePools  []karpv1.NodePool
	Pods       []corev1.Pod
	PDBs       pdb.Limits
	Events     []corev1.Event
	Instances  []Instance
	Faults     []fault.Fault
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

// view is a Snapshot with its objects joined.
type view struct {
	*Snapshot
	machines []machine
	rules    repair.Rules
}

func (s *Snapshot) view() (*view, error) {
	rules, err := repair.RulesOf(lo.FromPtr(s.Settings))
	v := &view{Snapshot: s, rules: rules}
	nodes := lo.ToSlicePtr(s.Nodes)
	byInstance := lo.KeyBy(nodes, func(node *corev1.Node) string { return node.Spec.ProviderID })
	delete(byInstance, "")
	claimed := map[*corev1.Node]bool{}
	for _, claim := range lo.ToSlicePtr(s.NodeClaims) {
		node := byInstance[claim.Status.ProviderID]
		v.machines, claimed[node] = append(v.machines, machine{claim: claim, node: node}), true
	}
	for _, node := range nodes {
		if !claimed[node] && node.Labels[karpv1.NodePoolLabelKey] != "" {
			v.machines = append(v.machines, machine{node: node})
		}
	}

	pools := lo.KeyBy(lo.ToSlicePtr(s.NodePools), (*karpv1.NodePool).GetName)
	pods := lo.GroupBy(lo.ToSlicePtr(s.Pods), func(pod *corev1.Pod) string { return pod.Spec.NodeName })
	for i := range v.machines {
		m := &v.machines[i]
		if m.pool = pools[m.label(karpv1.NodePoolLabelKey)]; m.node != nil {
			m.pods = pods[m.node.Name]
		}
	}
	slices.SortFunc(v.machines, func(a, b machine) int {
		return cmp.Or(a.created().Compare(b.created()), cmp.Compare(a.name(), b.name()))
	})
	return v, err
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

func (m machine) annotated(key string) bool { return m.node.Annotations[key] == "true" }

func (m machine) condition(conditionType string) metav1.Condition {
	return history.ClaimCondition(m.claim, conditionType)
}

func (m machine) is(conditionType string) bool {
	return m.condition(conditionType).Status == metav1.ConditionTrue
}

func (m machine) ready() bool {
	return m.node != nil && history.NodeCondition(m.node, corev1.NodeReady).Status == corev1.ConditionTrue
}

func (s *Snapshot) age(since time.Time) string { return span(s.Now.Sub(since)) }

// span writes a duration as kubectl does.
func span(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

// stopped is the cluster's time, for Karpenter's functions.
type stopped struct {
	clock.RealClock
	at time.Time
}

func (s stopped) Now() time.Time                  { return s.at }
func (s stopped) Since(t time.Time) time.Duration { return s.at.Sub(t) }
