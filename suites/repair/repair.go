// Package repair checks that Karpenter replaces unhealthy nodes, at the right time and not when it must hold back.
package repair

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Specs returns the suite.
func Specs() []framework.Spec {
	return slices.Concat(
		conditionSpecs(),
		breakerSpecs(),
		guardSpecs(),
		legacySpecs(),
		rebootSpecs(),
		rebootDrainSpecs(),
		rebootFailureSpecs(),
		thresholdSpecs(),
		standaloneSpecs(),
		holdUpSpecs(),
		policySpecs(),
	)
}

// needsOwnCondition is what sicken needs. The provider's own condition is the quickest way to an unhealthy node,
// and Kubernetes does nothing about it.
var needsOwnCondition = []provider.Capability{provider.RepairsOwnCondition, provider.Injects(fault.NodeCondition)}

// illness is the provider's own condition on some nodes.
type illness struct {
	*framework.Injection
	provider.RepairPolicy
	// onset is when the last of the nodes reported it.
	onset history.Moment
}

func sicken(ctx context.Context, sim *framework.Sandbox, machines ...history.Machine) illness {
	GinkgoHelper()
	policy, _ := sim.Provider.OwnRepair(false)
	By(fmt.Sprintf("making %v report %s", machines, policy.Condition))
	injection := sim.Sicken(ctx, policy.Condition, policy.Status, machines...)
	onsets := lo.Map(machines, func(m history.Machine, _ int) history.Moment { return m.Reported(policy.Condition, policy.Status) })
	return illness{injection, policy, lo.LatestBy(onsets, func(onset history.Moment) time.Time { return onset.At })}
}
