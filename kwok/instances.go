package kwok

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
)

// instanceFinder answers from the cloud's Instance objects, uncached.
type instanceFinder struct{ api client.Reader }

func newInstanceFinder(config *rest.Config) (instanceFinder, error) {
	scheme := runtime.NewScheme()
	if err := instance.AddToScheme(scheme); err != nil {
		return instanceFinder{}, err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(instance.GroupVersion.WithKind("Instance"), meta.RESTScopeRoot)
	api, err := client.New(config, client.Options{Scheme: scheme, Mapper: mapper})
	if err != nil {
		return instanceFinder{}, fmt.Errorf("connecting to the fake cloud: %w", err)
	}
	return instanceFinder{api}, nil
}

func (f instanceFinder) HasInstance(ctx context.Context, node *corev1.Node) (bool, error) {
	name, ours := instance.NameOf(node.Spec.ProviderID)
	if !ours {
		return false, nil
	}
	err := f.api.Get(ctx, client.ObjectKey{Name: name}, &instance.Instance{})
	return err == nil, client.IgnoreNotFound(err)
}

func (f instanceFinder) ListInstances(ctx context.Context) ([]provider.Instance, error) {
	var list instance.InstanceList
	if err := f.api.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing the fake cloud's instances: %w", err)
	}
	return lo.Map(list.Items, func(i instance.Instance, _ int) provider.Instance {
		return provider.Instance{
			ProviderID: i.ProviderID(), NodeClaim: i.Spec.NodeClaim, NodePool: i.NodePool(), State: string(i.State()),
		}
	}), nil
}
