package existing

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/tenant"
)

var nodeClaims = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}

// stage is a place in the order of removal. Each could hold up the next for ever.
type stage int

const (
	obstacles stage = iota
	capacity
	remainder
)

// stages has the kinds that cost money or get in the way. The others are the remainder.
var stages = map[string]stage{
	"Fault": obstacles, "ValidatingAdmissionPolicy": obstacles, "ValidatingAdmissionPolicyBinding": obstacles,
	"Namespace": capacity, "NodePool": capacity, "NodeClaim": capacity, "Node": capacity,
}

// kind is a kind of object that is in no namespace. All else that a sandbox makes goes with its namespace.
type kind struct {
	name     string
	resource schema.GroupVersionResource
}

func (k kind) stage() stage { return lo.ValueOr(stages, k.name, remainder) }

// leftover is an object that a sandbox made, or that Karpenter made for one.
type leftover struct {
	kind kind
	metav1.ObjectMeta
}

// stage is last for what protects other people's pods, since that is needed for as long as a node is.
func (l leftover) stage() stage {
	if strings.HasPrefix(l.Name, tenant.GuardName(l.Labels[framework.SandboxLabel])) {
		return remainder
	}
	return l.kind.stage()
}

func (l leftover) String() string { return l.kind.name + "/" + l.Name }

// namedAfterSandbox tells a sandbox's object from somebody's copy of it, which has its labels under another name.
func (l leftover) namedAfterSandbox(name string) bool {
	return strings.HasPrefix(name+"-", l.Labels[framework.SandboxLabel]+"-")
}

func (l leftover) ours() bool {
	names := []string{l.Name}
	if l.kind.name == "Node" { // which the cloud names
		names = append(names, l.Labels[karpv1.NodePoolLabelKey])
		for _, owner := range l.OwnerReferences {
			names = append(names, owner.Name)
		}
	}
	return slices.ContainsFunc(names, l.namedAfterSandbox)
}

// kinds asks the cluster, since a NodeClass or a team's own spec may be of any.
func (c *Connection) kinds() (kinds []kind, err error) {
	lists, err := c.typed.Discovery().ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // an API server that is down, such as that of metrics
		return nil, err
	}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return nil, err
		}
		for _, resource := range list.APIResources {
			if !resource.Namespaced {
				kinds = append(kinds, kind{resource.Kind, version.WithResource(resource.Name)})
			}
		}
	}
	slices.SortFunc(kinds, func(a, b kind) int { return strings.Compare(a.name, b.name) })
	return kinds, nil
}

// selectorOf matches the objects of one run or, if that is empty, of all.
func selectorOf(run string) string {
	return strings.TrimSuffix(framework.SandboxLabel+","+framework.RunLabel+"="+run, "=")
}

// leftovers returns those of one run or, if that is empty, of all.
func (c *Connection) leftovers(ctx context.Context, kinds []kind, run string) (found []leftover, err error) {
	for _, k := range kinds {
		list, err := c.metadata.Resource(k.resource).List(ctx, metav1.ListOptions{LabelSelector: selectorOf(run)})
		if apierrors.IsForbidden(err) && k.stage() == remainder {
			continue // nor can a run with these rights have made one
		} else if err != nil {
			return nil, fmt.Errorf("looking for leftovers: %w", err)
		}
		for _, item := range list.Items {
			if l := (leftover{k, item.ObjectMeta}); l.ours() {
				found = append(found, l)
			}
		}
	}
	return found, nil
}
