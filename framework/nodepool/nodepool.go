// Package nodepool holds the options for a spec's NodePools.
//
// Without options a pool launches the provider's small size on demand, and never consolidates, expires or holds back
// a disruption. So a node goes only for the reason that the spec gives it.
package nodepool

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Option changes a NodePool, at its creation or later. Any function of this type will do.
type Option = func(*karpv1.NodePool)

// Allow limits a label of the pool's nodes to these values, in place of what the spec allowed before.
func Allow(key string, values ...string) Option {
	return Require(karpv1.NodeSelectorRequirementWithMinValues{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values})
}

// Require sets a requirement, in place of the spec's earlier ones on that label.
func Require(requirement karpv1.NodeSelectorRequirementWithMinValues) Option {
	return func(pool *karpv1.NodePool) {
		AllowAny(requirement.Key)(pool)
		pool.Spec.Template.Spec.Requirements = append(pool.Spec.Template.Spec.Requirements, requirement)
	}
}

// AllowAny drops the spec's requirements on a label.
func AllowAny(key string) Option {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Template.Spec.Requirements = slices.DeleteFunc(pool.Spec.Template.Spec.Requirements,
			func(r karpv1.NodeSelectorRequirementWithMinValues) bool { return r.Key == key })
	}
}

// Sizes limits the pool to these instance types or, with none, allows all.
func Sizes(instanceTypes ...string) Option {
	if len(instanceTypes) == 0 {
		return AllowAny(corev1.LabelInstanceTypeStable)
	}
	return Allow(corev1.LabelInstanceTypeStable, instanceTypes...)
}

// CapacityTypes limits the pool to these capacity types.
func CapacityTypes(types ...string) Option { return Allow(karpv1.CapacityTypeLabelKey, types...) }

// Label puts a label in the template.
func Label(key, value string) Option {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Template.Labels = lo.Assign(pool.Spec.Template.Labels, map[string]string{key: value})
	}
}

// Annotation puts an annotation in the template.
func Annotation(key, value string) Option {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Template.Annotations = lo.Assign(pool.Spec.Template.Annotations, map[string]string{key: value})
	}
}

// Taint adds a taint to the template.
func Taint(taint corev1.Taint) Option {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Template.Spec.Taints = append(pool.Spec.Template.Spec.Taints, taint)
	}
}

// StartupTaint adds a startup taint to the template.
func StartupTaint(taint corev1.Taint) Option {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Template.Spec.StartupTaints = append(pool.Spec.Template.Spec.StartupTaints, taint)
	}
}

// Class makes the pool use another NodeClass of the sandbox.
func Class(nodeClass client.Object) Option {
	return func(pool *karpv1.NodePool) {
		kind := nodeClass.GetObjectKind().GroupVersionKind()
		pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: kind.Group, Kind: kind.Kind, Name: nodeClass.GetName()}
	}
}

// ExpireAfter sets the lifetime of the pool's nodes.
func ExpireAfter(lifetime time.Duration) Option {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Template.Spec.ExpireAfter = karpv1.NillableDuration{Duration: &lifetime}
	}
}

// TerminationGracePeriod bounds the drain of the pool's nodes.
func TerminationGracePeriod(bound time.Duration) Option {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Template.Spec.TerminationGracePeriod = &metav1.Duration{Duration: bound}
	}
}

// RemoveEmpty removes nodes that have been empty for that long.
func RemoveEmpty(after time.Duration) Option {
	return consolidate(karpv1.ConsolidationPolicyWhenEmpty, after)
}

// Consolidate removes or replaces nodes that are empty or underused, once their pods have not changed for that long.
func Consolidate(after time.Duration) Option {
	return consolidate(karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized, after)
}

func consolidate(policy karpv1.ConsolidationPolicy, after time.Duration) Option {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Disruption.ConsolidationPolicy = policy
		pool.Spec.Disruption.ConsolidateAfter = karpv1.NillableDuration{Duration: &after}
	}
}

// Budget gives the pool one disruption budget, such as "0" or "50%", for these reasons or for all.
func Budget(nodes string, reasons ...karpv1.DisruptionReason) Option {
	return Budgets(karpv1.Budget{Nodes: nodes, Reasons: reasons})
}

// Budgets replaces the pool's disruption budgets.
func Budgets(budgets ...karpv1.Budget) Option {
	return func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets = budgets }
}

// Limit caps a resource of the pool, such as "cpu" or "nodes".
func Limit(name corev1.ResourceName, quantity string) Option {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Limits = lo.Assign(pool.Spec.Limits, karpv1.Limits{name: resource.MustParse(quantity)})
	}
}

// Weight ranks the pool among those that fit a pod.
func Weight(weight int32) Option {
	return func(pool *karpv1.NodePool) { pool.Spec.Weight = &weight }
}

// Replicas makes the pool a static one of that many nodes.
func Replicas(nodes int64) Option {
	return func(pool *karpv1.NodePool) { pool.Spec.Replicas = &nodes }
}
