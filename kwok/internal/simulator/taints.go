package simulator

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

// liftTaints does the work of the agents, such as a network plugin, that lift a provider's own startup taints.
func liftTaints(mgr manager.Manager, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	api := mgr.GetClient()
	return loop.New(mgr, "agents").For(&corev1.Node{}).Complete(loop.Each(api, func(ctx context.Context, node *corev1.Node) (time.Duration, error) {
		// Until the Node has registered, Karpenter would put them back.
		if node.Labels[karpv1.NodeRegisteredLabelKey] != "true" || node.Labels[karpv1.NodeInitializedLabelKey] == "true" {
			return 0, nil
		}
		before := node.DeepCopy()
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(keys, taint.Key) })
		if len(node.Spec.Taints) == len(before.Spec.Taints) {
			return 0, nil
		}
		return 0, api.Patch(ctx, node, loop.Guarded(before))
	}))
}
