package kubelet

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

// Anchor is a Node that stands for a cluster's system nodes. Kubernetes evicts nothing while every node is down, so it
// stays Ready, unless RealNodes is set and a fault takes down every node.
const Anchor = "sawhorse-anchor"

// NewAnchor returns the anchor. It has no hostname or zone, so that it is no domain of a topology.
func NewAnchor() *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: Anchor, Labels: labels.Merge(Simulated, nil)},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "sawhorse.test/anchor", Effect: corev1.TaintEffectNoSchedule}}},
	}
	Introduce(node, Machine{})
	return node
}

// anchorHolds returns the faults that take down every node. Their hits do not list the anchor, which is not the user's.
func (k *Kubelets) anchorHolds(ctx context.Context) ([]faults.Hold, error) {
	all, err := k.Faults.InForce(ctx)
	var holds []faults.Hold
	for _, f := range all {
		hold := faults.Hold{Fault: f, Pick: fault.Pick{Name: Anchor, At: metav1.NewMicroTime(f.CreationTimestamp.Time)}}
		condition, _, _ := conditionOf(hold, time.Now())
		if forEveryNode(f.Spec) && (condition.Type == corev1.NodeReady || slices.Contains(silencing, f.Spec.Type)) {
			holds = append(holds, hold)
		}
	}
	return holds, err
}

func forEveryNode(spec fault.Spec) bool {
	selector, err := metav1.LabelSelectorAsSelector(spec.Target.Selector)
	anyLabels := spec.Target.Selector == nil || err == nil && selector.Empty()
	return anyLabels && len(spec.Target.Nodes) == 0 && spec.Target.NodePool == "" && spec.Count == 0 && spec.Percent%100 == 0
}

// stopEvictions takes the taints that evict pods off all Nodes while none is Ready. Kubernetes does so itself, but once,
// and misses a taint that it adds at that instant. The skipping clock wakes both of its loops together, so that is common.
func (k *Kubelets) stopEvictions(ctx context.Context, anchor *corev1.Node) (time.Duration, error) {
	if isReady(*anchor) {
		return 0, nil
	}
	var nodes corev1.NodeList
	if err := k.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil || slices.ContainsFunc(nodes.Items, isReady) {
		return 0, err
	}
	evicts := func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute && (taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable)
	}
	for _, before := range nodes.Items {
		if slices.ContainsFunc(before.Spec.Taints, evicts) {
			node := before.DeepCopy()
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, evicts)
			if err := k.Client.Patch(ctx, node, loop.Guarded(&before)); err != nil {
				return 0, err
			}
		}
	}
	return 0, nil
}

func isReady(node corev1.Node) bool {
	_, ready := readySince(&node)
	return ready
}
