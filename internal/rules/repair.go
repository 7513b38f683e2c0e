package rules

import (
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// MostUnhealthy is how many of a pool's Nodes may be unhealthy before the breaker stops repair.
func MostUnhealthy(nodes int64) int64 { return percentOf(20, nodes) }

// Legacy reports whether the controller runs with legacy repair.
func Legacy(settings provider.Settings) bool {
	legacy, _ := strconv.ParseBool(settings.Flags["legacy-node-repair"]) // unset is false
	return legacy
}

// Applies reports whether a policy names a condition with its reason.
func Applies(policy provider.RepairPolicy, condition corev1.NodeCondition) bool {
	if policy.Condition != condition.Type || policy.Status != condition.Status {
		return false
	}
	matched, err := regexp.MatchString(policy.ReasonRegex, condition.Reason)
	return matched || err != nil // Karpenter would not start with such a pattern, so it must not accuse Karpenter
}

// Match is a policy that applies to a condition of a Node.
type Match struct {
	Policy    provider.RepairPolicy
	Condition corev1.NodeCondition
	// Due is when its toleration ends.
	Due time.Time
}

// Matches gives the one that is due first at the front. It is empty for a Node that counts as healthy.
func Matches(settings provider.Settings, node *corev1.Node) []Match {
	var matches []Match
	for _, condition := range node.Status.Conditions {
		for _, policy := range policiesFor(settings, condition) {
			since := condition.LastTransitionTime.Time
			if !Legacy(settings) {
				since = lo.Latest(since, node.CreationTimestamp.Time)
			}
			matches = append(matches, Match{policy, condition, since.Add(policy.Toleration)})
		}
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return a.Due.Compare(b.Due) })
	return matches
}

// policiesFor gives the fallback for a condition that is listed, but not with its reason. Legacy repair has no
// fallback, and never reboots.
func policiesFor(settings provider.Settings, condition corev1.NodeCondition) []provider.RepairPolicy {
	where := func(test func(provider.RepairPolicy) bool) []provider.RepairPolicy {
		return lo.Filter(settings.Repairs, func(p provider.RepairPolicy, _ int) bool { return test(p) })
	}
	if !slices.ContainsFunc(settings.Repairs, func(p provider.RepairPolicy) bool {
		return p.Condition == condition.Type && p.Status == condition.Status
	}) {
		return nil
	}
	if Legacy(settings) {
		return where(func(p provider.RepairPolicy) bool { return !p.Reboot && Applies(p, condition) })
	}
	specific := where(func(p provider.RepairPolicy) bool { return p.ReasonRegex != "" && Applies(p, condition) })
	return lo.CoalesceSliceOrEmpty(specific, where(func(p provider.RepairPolicy) bool { return p.ReasonRegex == "" }))
}
