package tenant

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/rules/requirement"
)

// Objects are those of the tenants' objects that a sandbox must allow for.
type Objects struct {
	Pools        karpv1.NodePoolList
	Nodes        corev1.NodeList
	DaemonSets   appsv1.DaemonSetList
	Deployments  appsv1.DeploymentList
	StatefulSets appsv1.StatefulSetList
}

// List reads them from the whole cluster. It is for a sandbox that has yet to make anything.
func List(ctx context.Context, cluster client.Client) (o Objects, err error) {
	for _, list := range []client.ObjectList{&o.Pools, &o.Nodes, &o.DaemonSets, &o.Deployments, &o.StatefulSets} {
		err = errors.Join(err, cluster.List(ctx, list))
	}
	return o, err
}

// Domains returns the requirements that keep a pool within the topology domains that the cluster has already.
//
// By default a spread constraint counts the domains of every NodePool and Node, even of those whose taints its pods do not
// tolerate. A new domain would stay empty, and so hold all others to maxSkew pods.
func (o Objects) Domains() (domains requirement.Set) {
	for _, key := range o.spreadKeys() {
		values := sets.New[string]()
		for _, node := range o.Nodes.Items {
			values.Insert(node.Labels[key])
		}
		for _, pool := range o.Pools.Items {
			required := requirement.Of(&pool)
			for _, r := range required {
				if r.Key == key && r.Operator == corev1.NodeSelectorOpIn {
					values.Insert(slices.DeleteFunc(slices.Clone(r.Values), func(value string) bool { return !required.Allows(key, value) })...)
				}
			}
		}
		if values.Delete("").Len() > 0 {
			domains = append(domains, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: sets.List(values)})
		}
	}
	return domains
}

// spreadKeys always has the zone, since a workload that spreads over zones may arrive at any time.
func (o Objects) spreadKeys() []string {
	var constraints []corev1.TopologySpreadConstraint
	for _, deployment := range o.Deployments.Items {
		constraints = append(constraints, deployment.Spec.Template.Spec.TopologySpreadConstraints...)
	}
	for _, set := range o.StatefulSets.Items {
		constraints = append(constraints, set.Spec.Template.Spec.TopologySpreadConstraints...)
	}
	keys := sets.New(corev1.LabelTopologyZone)
	for _, constraint := range constraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			keys.Insert(constraint.TopologyKey)
		}
	}
	// Any new node or pool is a new domain of these, and no NodePool may have a requirement on them.
	return sets.List(keys.Delete(corev1.LabelHostname, karpv1.NodePoolLabelKey))
}
