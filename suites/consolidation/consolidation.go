// Package consolidation checks that Karpenter removes and replaces nodes to save money, and when it must not.
package consolidation

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// Specs returns the suite.
func Specs() []framework.Spec {
	return slices.Concat(
		podEventSpecs(),
		budgetSpecs(),
		deletionSpecs(),
		[]framework.Spec{cheapestToDisruptFirst},
		replacementSpecs(),
		capacityTypeSpecs(),
		emptinessSpecs(),
		guardSpecs(),
		[]framework.Spec{guardedLate, switchedOff},
	)
}

const (
	empty         = karpv1.DisruptionReasonEmpty
	drifted       = karpv1.DisruptionReasonDrifted
	underutilized = karpv1.DisruptionReasonUnderutilized

	// retry is how long Karpenter trusts its finding that an unchanged cluster has nothing to save.
	retry = 5 * time.Minute
	// decision is the longest that Karpenter takes to decide on a consolidation and validate it.
	decision = timing.DisruptionLoop + timing.Validation
)

var (
	needsSizes = []provider.Capability{provider.NamedSizes}
	needsZones = []provider.Capability{provider.NamedSizes, provider.ThreeZones}
	needsSpot  = []provider.Capability{provider.NamedSizes, provider.Spot}
)

// requested returns the values of a label among which Karpenter let the provider choose.
func requested(machine history.Machine, key string) []string {
	return lo.FlatMap(machine.Claim().Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues, _ int) []string {
		if r.Key != key || r.Operator != corev1.NodeSelectorOpIn {
			return nil
		}
		return r.Values
	})
}

// awaitSurvivor waits until one node is all that is left of a scattered workload.
func awaitSurvivor(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, layout surplus.Scattered, within time.Duration) {
	GinkgoHelper()
	Eventually(ctx, pool.Machines).Within(within + sim.Timeouts.Terminate).Should(HaveLen(1))
	survivor := pool.Machines()[0]
	removed := lo.Without(layout.Nodes, survivor)
	Expect(layout.Web.AwaitReady(ctx)).To(ConsistOf(survivor))
	Expect(pool.EverLaunched()).To(ConsistOf(layout.Nodes))
	Expect(sim.History).To(HaveDisruptedOnly(underutilized, removed...))
}
