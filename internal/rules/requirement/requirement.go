// Package requirement tells whether a provider's NodePool leaves room for what a spec asks of a node.
package requirement

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Set is requirements that a node must all meet.
type Set []corev1.NodeSelectorRequirement

// Of returns what a pool's template requires, its labels included. The pool may be nil.
func Of(pool *karpv1.NodePool) Set {
	return slices.Concat(OfLabels(lo.FromPtr(pool).Spec.Template.Labels), Required(pool))
}

// Required is Of without the labels.
func Required(pool *karpv1.NodePool) Set {
	return lo.Map(lo.FromPtr(pool).Spec.Template.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues, _ int) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values}
	})
}

// Unheard is a value that no node has for any label. A spec asks for it to be refused.
const Unheard = "unheard-of"

// OfLabels requires these labels.
func OfLabels(labels map[string]string) Set {
	return lo.Map(slices.Sorted(maps.Keys(labels)), func(key string, _ int) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{labels[key]}}
	})
}

// Allows reports whether a node may have that label.
func (s Set) Allows(key, value string) bool {
	return lo.EveryBy(s.on(key), func(r corev1.NodeSelectorRequirement) bool { return passes(r, value) })
}

// MetBy reports whether a node with just these labels meets the set.
func (s Set) MetBy(labels map[string]string) bool {
	return lo.EveryBy(s, func(r corev1.NodeSelectorRequirement) bool {
		value, set := labels[r.Key]
		return set && passes(r, value) || !set && allowsAbsence(r)
	})
}

func allowsAbsence(r corev1.NodeSelectorRequirement) bool {
	return r.Operator == corev1.NodeSelectorOpNotIn || r.Operator == corev1.NodeSelectorOpDoesNotExist
}

// Conflict says how the provider's set rules out what is wanted, or nothing. What is impossible by itself is no conflict.
func (s Set) Conflict(wanted Set) string {
	for _, r := range s {
		if asked := wanted.on(r.Key); len(asked) > 0 && asked.possible() && !asked.unheard() && !slices.Concat(asked, s.on(r.Key)).possible() {
			others := lo.CoalesceSliceOrEmpty(lo.Reject(asked, func(a corev1.NodeSelectorRequirement, _ int) bool { return s.has(a) }), asked)
			return fmt.Sprintf("it needs %s, and the provider's NodePool requires %s", Set(others), s.on(r.Key))
		}
	}
	return ""
}

func (s Set) unheard() bool {
	return lo.SomeBy(s, func(r corev1.NodeSelectorRequirement) bool {
		return r.Operator == corev1.NodeSelectorOpIn && slices.Equal(r.Values, []string{Unheard})
	})
}

func (s Set) String() string {
	return strings.Join(lo.Map(s, func(r corev1.NodeSelectorRequirement, _ int) string {
		return strings.TrimSuffix(fmt.Sprintf("%s %s %v", r.Key, r.Operator, r.Values), " []")
	}), " and ")
}

func (s Set) has(wanted corev1.NodeSelectorRequirement) bool {
	return slices.ContainsFunc(s, func(r corev1.NodeSelectorRequirement) bool { return r.String() == wanted.String() })
}

func (s Set) on(key string) Set {
	return lo.Filter(s, func(r corev1.NodeSelectorRequirement, _ int) bool { return r.Key == key })
}

// possible is for requirements on one label. Any value that meets them is one that they name, or next to one, or new.
func (s Set) possible() bool {
	candidates := []string{"named by none"}
	for _, r := range s {
		for _, value := range r.Values {
			candidates = append(candidates, value)
			if number, err := strconv.Atoi(value); err == nil {
				candidates = append(candidates, strconv.Itoa(number-1), strconv.Itoa(number+1))
			}
		}
	}
	return lo.EveryBy(s, allowsAbsence) || slices.ContainsFunc(candidates, func(value string) bool { return s.Allows(s[0].Key, value) })
}

func passes(r corev1.NodeSelectorRequirement, value string) bool {
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpExists:
		return true
	}
	number, notNumber := strconv.Atoi(value)
	bound, noBound := strconv.Atoi(lo.FirstOrEmpty(r.Values))
	return notNumber == nil && noBound == nil && map[corev1.NodeSelectorOperator]bool{
		"Gt": number > bound, "Gte": number >= bound, "Lt": number < bound, "Lte": number <= bound,
	}[r.Operator]
}
