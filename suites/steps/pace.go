package steps

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// ExpectPunctual pins from above a wait that is shorter than Timeouts.React. A busy machine can only add to a sample,
// so the quickest of a few must be on time.
func ExpectPunctual(wait time.Duration, samples []time.Duration) {
	GinkgoHelper()
	const slack = 3 * time.Second
	Expect(slices.Min(samples)).To(BeNumerically("<=", wait+slack), "the quickest of %v", samples)
}

// ExpectPace expects a counter to rise by one in each period. It needs provider.Metrics.
func ExpectPace(ctx context.Context, sim *framework.Sandbox, period time.Duration, metric string, labels map[string]string) {
	GinkgoHelper()
	count := func() float64 { return lo.Sum(sim.Metric(ctx, metric, labels)) }
	const rounds = 10
	began, before := time.Now(), count()
	sim.Eventually(ctx, count).Within(rounds*period*3/2).ProbeEvery(period).Should(BeNumerically(">=", before+rounds), "%s, which was %v", metric, before)
	// The first rise may come at once.
	sim.Expect(time.Since(began)).To(BeNumerically(">=", (rounds-1)*period), "the time in which %s rose by %d", metric, rounds)
}
