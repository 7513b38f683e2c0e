package steps

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// NeedsUnhealthy is what a spec that calls MakeUnhealthy needs.
var NeedsUnhealthy = []provider.Capability{provider.RepairsOwnCondition, provider.Injects(fault.NodeCondition)}

// Problem is a condition on some nodes, with the policy that repairs it.
type Problem struct {
	*framework.Injection
	provider.RepairPolicy
	// Reported is when the last of the nodes reported it, from which Karpenter counts the toleration.
	Reported history.Moment
}

// MakeUnhealthy makes nodes report the provider's own condition. That is the quickest way to a repair, and Kubernetes
// does nothing about it.
func MakeUnhealthy(ctx context.Context, sim *framework.Sandbox, machines ...history.Machine) Problem {
	GinkgoHelper()
	policy, _ := sim.Provider.OwnRepair(false)
	By(fmt.Sprintf("making %v report %s", machines, policy.Condition))
	injection := sim.Sicken(ctx, policy.Condition, policy.Status, machines...)
	onsets := lo.Map(machines, func(m history.Machine, _ int) history.Moment { return m.Reported(policy.Condition, policy.Status) })
	return Problem{injection, policy, lo.LatestBy(onsets, func(onset history.Moment) time.Time { return onset.At })}
}
