// Package drift checks that Karpenter replaces nodes that no longer match their pool.
package drift

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// Specs returns the suite.
func Specs() []framework.Spec {
	return slices.Concat(causeSpecs(), harmlessSpecs(), budgetSpecs(), failingSpecs(), blockerSpecs(), []framework.Spec{otherTimeZone, overlapping, keepsCondition, unanswered})
}

// chosenWithin is how long a drifted node that just got its pod may wait for the disruption loop.
const chosenWithin = timing.Nomination + timing.DisruptionLoop

// expectDrift expects a node to be marked Drifted at once after an edit, for that reason.
func expectDrift(ctx context.Context, sim *framework.Sandbox, node history.Machine, edited history.Moment, reason string) history.Moment {
	GinkgoHelper()
	drifted := sim.AwaitDue(ctx, node.Drifted, edited, 0, 0)
	Expect(node.Claim()).To(HaveCondition(karpv1.ConditionTypeDrifted, metav1.ConditionTrue, reason))
	return drifted
}

// expectReplacement expects that drift, and nothing else, moves a workload's one pod to a new node, and returns that.
func expectReplacement(ctx context.Context, sim *framework.Sandbox, web *framework.Workload, old history.Machine) history.Machine {
	GinkgoHelper()
	sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, old)
	replacement := web.AwaitReady(ctx)[0]
	Expect(old.Deleted()).To(ComeAfter(replacement.Initialized()))
	Expect(old.Claim()).To(HaveCondition(karpv1.ConditionTypeDisruptionReason, metav1.ConditionTrue, string(karpv1.DisruptionReasonDrifted)))
	Expect(replacement.Drifted()).NotTo(Happen())
	return replacement
}
