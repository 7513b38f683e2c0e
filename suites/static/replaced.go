package static

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
)

// awaitReplaced expects these nodes to go, for that reason, the pool to have its replicas again, and no other node to be
// touched. It returns false if Karpenter lost the scale-down race instead, after which the spec has nothing left to judge.
func awaitReplaced(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, reason karpv1.DisruptionReason, old ...history.Machine) bool {
	GinkgoHelper()
	rounds := time.Duration(min(len(old), 2))
	deadline := time.Now().Add(rounds * (sim.Timeouts.Provision + sim.Timeouts.Terminate))
	for _, machine := range old {
		sim.Await(ctx, func() history.Moment {
			if taken := firstScaleDown(pool.Claims()); taken.Happened() {
				return taken
			}
			return machine.Gone()
		}, max(time.Until(deadline), 0))
	}
	if firstScaleDown(pool.Claims()).Happened() || len(loggedStrikes(ctx, sim, pool)) > 0 {
		blameRace(ctx, sim, pool, len(old))
		return false
	}

	sim.AwaitGone(ctx, sim.Timeouts.React, old...)
	steps.AwaitNodes(ctx, sim, pool, int(lo.FromPtr(pool.Get().Spec.Replicas)))
	for _, machine := range old {
		Expect(machine.DisruptionReasons()).To(ConsistOf(reason), "the reasons for replacing %s", machine)
	}
	for _, machine := range lo.Without(pool.EverLaunched(), old...) {
		Expect(machine.Touched()).NotTo(Happen())
	}
	return true
}
