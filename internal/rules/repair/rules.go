// Package repair works out which repair policies a Node matches, from the controller's settings alone.
package repair

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// BreakerPercent is the share of a pool's Nodes, rounded up, that may be unhealthy without stopping repair.
const BreakerPercent = 20

// Rules are how one run of the controller repairs nodes.
type Rules struct {
	Legacy   bool
	Policies []Policy
}

// Policy is a repair policy that has been read.
type Policy struct {
	provider.RepairPolicy
	reason *regexp.Regexp
}

// Match is a policy that applies to a condition of a Node.
type Match struct {
	Policy    Policy
	Condition corev1.NodeCondition
	// Since is when its toleration began.
	Since time.Time
}

// Due is when its toleration ends.
func (m Match) Due() time.Time { return m.Since.Add(m.Policy.Toleration) }

// RulesOf reads complete settings.
func RulesOf(settings provider.Settings) (Rules, error) {
	var rules Rules
	rules.Legacy, _ = strconv.ParseBool(settings.Flags["legacy-node-repair"]) // unset is false
	for _, declared := range settings.Repairs {
		reason, err := regexp.Compile(declared.ReasonRegex)
		if err != nil {
			return Rules{}, fmt.Errorf("the repair policy for %s cannot be read: %w", declared.Condition, err)
		}
		rules.Policies = append(rules.Policies, Policy{declared, reason})
	}
	return rules, nil
}

// Matches is empty for a Node that counts as healthy.
func (r Rules) Matches(node *corev1.Node) []Match {
	var matches []Match
	for _, condition := range node.Status.Conditions {
		since := condition.LastTransitionTime.Time
		if !r.Legacy {
			since = lo.Latest(since, node.CreationTimestamp.Time)
		}
		for _, policy := range r.matching(condition) {
			matches = append(matches, Match{policy, condition, since})
		}
	}
	return matches
}

func (r Rules) matching(condition corev1.NodeCondition) []Policy {
	listed := lo.Filter(r.Policies, func(p Policy, _ int) bool { return p.Condition == condition.Type && p.Status == condition.Status })
	matched := lo.Filter(listed, func(p Policy, _ int) bool {
		return lo.Ternary(r.Legacy, !p.Reboot, p.ReasonRegex != "") && p.reason.MatchString(condition.Reason)
	})
	if r.Legacy || len(listed) == 0 || len(matched) > 0 {
		return matched
	}
	return lo.Filter(r.Policies, func(p Policy, _ int) bool { return p.ReasonRegex == "" })
}
