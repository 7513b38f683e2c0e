package framework

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Instances returns the instances in the cloud that were launched for the sandbox, with or without a NodeClaim.
func (s *Sandbox) Instances(ctx context.Context) ([]provider.Instance, error) {
	if s.Provider.Instances == nil {
		return nil, provider.ErrNotImplemented
	}
	all, err := s.Provider.Instances.ListInstances(ctx)
	launched := s.providerIDs()
	return lo.Filter(all, func(instance provider.Instance, _ int) bool {
		// A NodeClaim's name begins with its pool's, and so with the sandbox's.
		return launched[instance.ProviderID] || strings.HasPrefix(instance.NodeClaim, s.Name+"-") || strings.HasPrefix(instance.NodePool, s.Name+"-")
	}), err
}

func (s *Sandbox) providerIDs() map[string]bool {
	ids := map[string]bool{}
	for _, claim := range s.History.NodeClaims().Ever() {
		ids[claim.Status.ProviderID] = true
	}
	for _, f := range s.History.Faults().Ever() {
		for _, hit := range f.Status.Hits {
			ids[hit.Instance] = true
		}
	}
	delete(ids, "")
	return ids
}

// remainingInstances takes only the provider's own word as proof that an instance is gone.
func (s *Sandbox) remainingInstances(ctx context.Context) []string {
	instances, err := s.Instances(ctx)
	switch {
	case err == nil:
		return lo.Map(instances, func(instance provider.Instance, _ int) string {
			return fmt.Sprintf("instance %s of NodeClaim %q: %s", instance.ProviderID, instance.NodeClaim, instance.State)
		})
	case !errors.Is(err, provider.ErrNotImplemented):
		return []string{"listing instances: " + err.Error()}
	}
	return lo.FilterMap(s.ownNodes().Ever(), func(node *corev1.Node, _ int) (string, bool) {
		state := s.classify(ctx, node)
		if !state.byProvider {
			s.Note("not proven that no instance leaked: the provider cannot tell")
		}
		return fmt.Sprintf("instance %s of Node %s", node.Spec.ProviderID, node.Name), state.hasInstance
	})
}

// nodeState tells a Node whose instance was deleted from one that Karpenter never managed.
type nodeState struct {
	name string
	// byProvider is set if the provider answered, and hasInstance is its answer. Otherwise the Node's taints decided,
	// which is only a guess: they appear when a drain starts, while the instance still runs.
	byProvider, hasInstance bool
}

func (n nodeState) String() string {
	if n.byProvider {
		return n.name + ", by the provider's HasInstance"
	}
	return n.name + ", by taints"
}

func (s *Sandbox) classify(ctx context.Context, node *corev1.Node) nodeState {
	state := nodeState{name: "managed"}
	if s.Provider.Instances != nil {
		switch has, err := s.Provider.Instances.HasInstance(ctx, node); {
		case err == nil:
			state.byProvider, state.hasInstance = true, has
		case !errors.Is(err, provider.ErrNotImplemented):
			s.Note("warning: HasInstance failed for Node %s, so its taints decide: %v", node.Name, err)
		}
	}
	switch {
	case !state.byProvider && taintedForDeletion(node), state.byProvider && !state.hasInstance && karpenters(node):
		state.name = "deleted in the cloud"
	case !karpenters(node): // a provider also says no for a Node that was never its own
		state.name = "not autoscaled"
	}
	return state
}

func taintedForDeletion(node *corev1.Node) bool {
	return history.Tainted("ToBeDeletedByClusterAutoscaler")(node) || (history.Deleting(node) && history.Tainted(karpv1.DisruptedTaintKey)(node))
}

// karpenters also knows a standalone NodeClaim's Node, and one that has not yet registered.
func karpenters(node *corev1.Node) bool {
	return node.Labels[karpv1.NodePoolLabelKey] != "" || node.Labels[karpv1.NodeRegisteredLabelKey] != "" ||
		slices.Contains(node.Finalizers, karpv1.TerminationFinalizer) || history.Tainted(karpv1.UnregisteredTaintKey)(node)
}
