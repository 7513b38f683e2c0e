package framework

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/internal/classify"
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
		verdict := s.classify(ctx, node)
		if verdict.Method != classify.ByProvider {
			s.Note("not proven that no instance leaked: the provider cannot tell")
		}
		return fmt.Sprintf("instance %s of Node %s", node.Spec.ProviderID, node.Name), verdict.HasInstance
	})
}
