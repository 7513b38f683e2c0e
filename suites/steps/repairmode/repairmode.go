// Package repairmode lets one spec serve both of Karpenter's ways of repairing a node.
package repairmode

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// Mode is a way of repairing.
type Mode bool

const (
	// Default repairs through the disruption loop: it replaces first, and obeys budgets.
	Default Mode = false
	// Legacy deletes at once, as all releases before v1.15 do.
	Legacy Mode = true
)

// Both returns a spec for each mode. The legacy one has "legacy" added to its variant.
func Both(build func(Mode) framework.Spec) []framework.Spec {
	legacy := build(Legacy)
	legacy.Variant = strings.TrimPrefix(legacy.Variant+"-legacy", "-")
	legacy.Name += ", in legacy mode"
	legacy.Labels = lo.Without(legacy.Labels, framework.Smoke)
	return []framework.Spec{Default.Only(build(Default)), Legacy.Only(legacy)}
}

// Only gives a spec the settings and first release of the mode.
func (m Mode) Only(spec framework.Spec) framework.Spec {
	if m == Legacy {
		spec.Settings.Flags = lo.Assign(spec.Settings.Flags, map[string]string{"legacy-node-repair": "true"})
		spec.Since = lo.CoalesceOrEmpty(spec.Since, "v1.1.0")
	} else {
		spec.Since = lo.CoalesceOrEmpty(spec.Since, "v1.15.0")
	}
	return spec
}

// FirstToRetry is the first release in which the mode comes back by itself to a node that the breaker held back.
func (m Mode) FirstToRetry() string {
	if m == Legacy {
		return "v1.7.0"
	}
	return "v1.15.0"
}

// DrainBound is how long pods may hold up a repair under a policy that has a bound. Legacy repair waits for none.
func (m Mode) DrainBound(policy provider.RepairPolicy) time.Duration {
	if m == Legacy {
		return 0
	}
	return *policy.DrainBound
}

// Lag is how long after it is due a repair may begin, even on a machine that takes no time.
func (m Mode) Lag() time.Duration {
	if m == Legacy {
		return 0
	}
	return timing.DisruptionLoop
}

// ExpectRepair waits for a node to be repaired, and expects that to begin a delay after a moment: no sooner and no later.
// Then it expects that repair was the reason, and that no other node was touched.
func (m Mode) ExpectRepair(ctx context.Context, sim *framework.Sandbox, sick history.Machine, from history.Moment, delay time.Duration) {
	GinkgoHelper()
	sim.AwaitDue(ctx, sick.Touched, from, delay, m.Lag())
	sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, sick)
	m.ExpectRepairedOnly(sim, sick)
}

// ExpectRepairedOnly expects that repair took these nodes, and that nothing else touched any.
func (m Mode) ExpectRepairedOnly(sim *framework.Sandbox, sick ...history.Machine) {
	GinkgoHelper()
	if m == Default {
		sim.Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonUnhealthy, sick...))
		return
	}
	sim.Expect(sim.History).To(HaveDeletedOnly(sick...))
	for _, machine := range sick {
		// Legacy repair gives no reason, but nothing else makes the moment of deletion the deadline.
		sim.Expect(machine.Deleted()).To(BeDue(machine.Deadline(), 0, sim.Timeouts.React))
	}
}
