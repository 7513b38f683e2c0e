// Package classify tells a Node whose instance was deleted from one that Karpenter never managed.
package classify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Class is what a Node is to Karpenter.
type Class string

// The classes of Node.
const (
	Managed       Class = "managed"
	Deleted       Class = "deleted in the cloud"
	NotAutoscaled Class = "not autoscaled"
)

// Method is how a class was found.
type Method string

// The methods. Taints are only a guess: they appear when a drain starts, while the instance still runs.
const (
	ByProvider Method = "the provider's HasInstance"
	ByTaints   Method = "taints"
)

const clusterAutoscalerTaint = "ToBeDeletedByClusterAutoscaler"

// Verdict is the class of one Node.
type Verdict struct {
	Class  Class
	Method Method
	// HasInstance is the provider's answer, and means nothing under another method.
	HasInstance bool
	// Warning is set when the provider should have answered and failed to.
	Warning error
}

func (v Verdict) String() string { return fmt.Sprintf("%s, by %s", v.Class, v.Method) }

// Node asks the provider, which may be nil, and falls back to the Node's taints.
func Node(ctx context.Context, cloud provider.InstanceFinder, node *corev1.Node) Verdict {
	verdict := Verdict{Method: ByTaints}
	if cloud != nil {
		switch has, err := cloud.HasInstance(ctx, node); {
		case err == nil:
			verdict.Method, verdict.HasInstance = ByProvider, has
		case !errors.Is(err, provider.ErrNotImplemented):
			verdict.Warning = fmt.Errorf("HasInstance failed for Node %s, so its taints decide: %w", node.Name, err)
		}
	}
	switch {
	case verdict.Method == ByTaints && taintedForDeletion(node):
		verdict.Class = Deleted
	case !karpenters(node): // a provider also says no for a Node that was never its own
		verdict.Class = NotAutoscaled
	case verdict.Method == ByProvider && !verdict.HasInstance:
		verdict.Class = Deleted
	default:
		verdict.Class = Managed
	}
	return verdict
}

func taintedForDeletion(node *corev1.Node) bool {
	return history.Tainted(clusterAutoscalerTaint)(node) || (history.Deleting(node) && history.Tainted(karpv1.DisruptedTaintKey)(node))
}

// karpenters also knows a standalone NodeClaim's Node, and one that has not yet registered.
func karpenters(node *corev1.Node) bool {
	return node.Labels[karpv1.NodePoolLabelKey] != "" || node.Labels[karpv1.NodeRegisteredLabelKey] != "" ||
		slices.Contains(node.Finalizers, karpv1.TerminationFinalizer) || history.Tainted(karpv1.UnregisteredTaintKey)(node)
}
