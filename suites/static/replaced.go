package static

import (
	"context"
	"fmt"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/suites/internal/step"
)

var scaleDownRace = framework.KnownBug{
	Cause: "pkg/controllers/disruption/queue.go: the write of DisruptionReason makes the old NodeClaim count as active " +
		"until StartCommand marks it for deletion, so scale-down may take its replacement for surplus",
}

// awaitReplaced expects these nodes to go, for that reason, the pool to have its replicas again, and no other node to be
// touched. It returns false if Karpenter lost the scale-down race instead, after which the spec has nothing left to judge.
func awaitReplaced(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, reason karpv1.DisruptionReason, old ...history.Machine) bool {
	GinkgoHelper()
	rounds := time.Duration(min(len(old), 2))
	deadline := time.Now().Add(rounds * (sim.Timeouts.Provision + sim.Timeouts.Terminate))
	for _, machine := range old {
		sim.Await(ctx, func() history.Moment {
			if lost := lostReplacements(pool); len(lost) > 0 {
				return lost[0].Deleted()
			}
			return machine.Gone()
		}, max(time.Until(deadline), 0))
	}
	if len(lostReplacements(pool)) > 0 {
		blameRace(ctx, sim, pool, len(old))
		return false
	}

	sim.AwaitGone(ctx, sim.Timeouts.React, old...)
	step.AwaitNodes(ctx, sim, pool, int(lo.FromPtr(pool.Get().Spec.Replicas)))
	for _, machine := range old {
		Expect(machine.DisruptionReasons()).To(ConsistOf(reason), "the reasons for replacing %s", machine)
	}
	for _, machine := range lo.Without(pool.EverLaunched(), old...) {
		Expect(machine.Touched()).NotTo(Happen())
	}
	return true
}

// lostReplacements were deleted before they had a Node.
func lostReplacements(pool *framework.Pool) []history.Machine {
	return lo.Filter(pool.EverLaunched(), func(machine history.Machine, _ int) bool {
		deleted, registered := machine.Deleted(), machine.Registered()
		return deleted.Happened() && (!registered.Happened() || deleted.At.Before(registered.At))
	})
}

// blameRace fails unless the race explains the lost replacements: it is scale-down's doing, and too rare to strike again.
func blameRace(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, replacing int) {
	GinkgoHelper()
	lost := func() []history.Machine { return lostReplacements(pool) }
	Consistently(ctx, func() int { return len(lost()) }).Within(2*recheck+sim.Timeouts.Terminate).
		Should(BeNumerically("<=", replacing), "replacements that were deleted before they had a Node")
	if sim.Provider.Log != nil {
		log, err := sim.Provider.Log(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(regexp.MatchString("deprovisioning nodeclaims.*"+pool.Name, log)).To(BeTrue(), "whether it was scale-down that deleted %v", lost())
	}
	sim.LostRace(scaleDownRace, fmt.Sprintf("The replacements %v were deleted before they had a Node.", lost()))
}
