package repair

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
)

func inMode(mode repairmode.Mode, specs ...framework.Spec) []framework.Spec {
	return lo.Map(specs, func(spec framework.Spec, _ int) framework.Spec { return mode.Only(spec) })
}

func needsOwnConditionAnd(more ...provider.Capability) []provider.Capability {
	return slices.Concat(steps.NeedsUnhealthy, more)
}

var blockers = []steps.Blocker{steps.DoNotDisruptPod, steps.PDB}

// expectDrainBound expects the deadline of a deleted node to be that long after its deletion.
func expectDrainBound(node history.Machine, bound time.Duration) {
	GinkgoHelper()
	Expect(node.Deadline().At).To(BeTemporally("~", node.Deleted().Earliest.Add(bound), history.Skew), "the deadline of %s", node)
}

// inject gives a node the condition of any policy.
func inject(ctx context.Context, sim *framework.Sandbox, node history.Machine, policy provider.RepairPolicy, edits ...func(*fault.Spec)) steps.Problem {
	GinkgoHelper()
	By(fmt.Sprintf("making %s report %s=%s", node, policy.Condition, policy.Status))
	spec := fault.Causing(policy.Condition, policy.Status)
	spec.Condition.Reason = policy.Reason
	for _, edit := range edits {
		edit(&spec)
	}
	injection := sim.Inject(ctx, spec, node)
	onset := sim.Await(ctx, func() history.Moment { return node.Reported(policy.Condition, policy.Status) }, sim.Timeouts.Provision)
	return steps.Problem{Injection: injection, RepairPolicy: policy, Reported: onset}
}

func because(reason string) func(*fault.Spec) {
	return func(spec *fault.Spec) { spec.Condition.Reason = reason }
}

func untilReboot(spec *fault.Spec) { spec.ClearedByReboot = true }
