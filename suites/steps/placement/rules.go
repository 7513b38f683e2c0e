package placement

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
)

// In is the requirement that a node's label has one of the values.
func In(key string, values ...string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

// Require adds a term to the pods' required node affinity. A node must meet all of one term.
func Require(all ...corev1.NodeSelectorRequirement) workload.Option {
	return func(t *workload.Template) {
		required := ensure(&ensure(&ensure(&t.Pod.Spec.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
		required.NodeSelectorTerms = append(required.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: all})
	}
}

// Prefer adds a term to the pods' preferred node affinity.
func Prefer(weight int32, all ...corev1.NodeSelectorRequirement) workload.Option {
	return func(t *workload.Template) {
		preferred := &ensure(&ensure(&t.Pod.Spec.Affinity).NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution
		*preferred = append(*preferred, corev1.PreferredSchedulingTerm{Weight: weight, Preference: corev1.NodeSelectorTerm{MatchExpressions: all}})
	}
}

// Together keeps a workload's pods on nodes that agree in a label.
func Together(key string) workload.Option {
	return func(t *workload.Template) {
		ensure(&t.Pod.Spec.Affinity).PodAffinity = &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: t.Selector()}},
		}
	}
}

// Spread spreads a workload's pods over the values of a label. Kubernetes' scheduler knows only the values that
// Nodes have, so without the least number of them it would put all pods on the first node that is Ready.
func Spread(key string, maxSkew, minDomains int32) workload.Option {
	return func(t *workload.Template) {
		t.Pod.Spec.TopologySpreadConstraints = append(t.Pod.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: maxSkew, MinDomains: &minDomains, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: t.Selector(),
		})
	}
}

func ensure[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}
