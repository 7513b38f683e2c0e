package consolidation

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func guardSpecs() []framework.Spec {
	return []framework.Spec{guarded(steps.DoNotDisruptPod), guarded(doNotDisruptNode), guarded(steps.PDB), guardedDaemon}
}

var doNotDisruptNode = steps.Blocker{
	Variant: "do-not-disrupt-node", Phrase: "the annotation do-not-disrupt", Cause: `blocked through the "karpenter.sh/do-not-disrupt"`,
	Block: func(ctx context.Context, sim *framework.Sandbox, web *framework.Workload) func() history.Moment {
		GinkgoHelper()
		node := web.Machines()[0].Node()
		sim.Annotate(ctx, node, karpv1.DoNotDisruptAnnotationKey, "true")
		return func() history.Moment { return sim.Annotate(ctx, node, karpv1.DoNotDisruptAnnotationKey, "") }
	},
}

// boundedPool has a termination grace period, which overrides a blocking pod for drift but must not for consolidation.
func boundedPool(ctx context.Context, sim *framework.Sandbox) *framework.Pool {
	GinkgoHelper()
	return surplus.Pool(ctx, sim, nodepool.TerminationGracePeriod(time.Minute))
}

func expectBlocked(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, node history.Machine, cause string) {
	GinkgoHelper()
	pool.Edit(ctx, nodepool.Budget("100%"))
	sim.Never(ctx, timing.SeveralLoops, node.Touched)
	Eventually(ctx, node.Events).Within(timing.EventRepeat + sim.Timeouts.React).Should(HaveEvent("DisruptionBlocked", cause))
}

func guarded(blocker steps.Blocker) framework.Spec {
	return framework.Spec{
		ID: "consolidation-12", Variant: blocker.Variant,
		Name:  "keeps an oversized node that has " + blocker.Phrase + ", even with a termination grace period, and says why",
		Needs: needsSizes, MaxNodes: 2, Takes: 3*time.Minute + 30*time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := boundedPool(ctx, sim)
			web, nodes := surplus.Oversized(ctx, sim, pool, 1)
			release := blocker.Block(ctx, sim, web)
			expectBlocked(ctx, sim, pool, nodes[0], blocker.Cause)

			By("taking the protection away")
			surplus.ExpectReplaced(ctx, sim, release(), web, nodes...)
		},
	}
}

var guardedDaemon = framework.Spec{
	ID: "consolidation-12", Variant: "do-not-disrupt-daemon",
	Name:     "keeps an empty node while a DaemonSet's pod is annotated do-not-disrupt, even with a termination grace period",
	MaxNodes: 1, Takes: 3*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := boundedPool(ctx, sim)
		node := surplus.Empty(ctx, sim, pool, 1)[0]
		daemon := sim.DaemonSet(ctx, pool)
		daemon.AwaitReady(ctx)
		release := steps.DoNotDisruptPod.Block(ctx, sim, daemon)
		expectBlocked(ctx, sim, pool, node, steps.DoNotDisruptPod.Cause)

		By("removing the annotation")
		surplus.ExpectRemoved(ctx, sim, release(), empty, node)
	},
}

var switchedOff = framework.Spec{
	ID:       "consolidation-16",
	Name:     "takes back that a node is consolidatable when its pool's consolidateAfter becomes Never",
	MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim)
		node := surplus.Empty(ctx, sim, pool, 1)[0]
		consolidatable := HaveCondition(karpv1.ConditionTypeConsolidatable, metav1.ConditionTrue)
		Eventually(ctx, node.Claim).Should(consolidatable)

		pool.Edit(ctx, nodepool.Budget("100%"), func(pool *karpv1.NodePool) { pool.Spec.Disruption.ConsolidateAfter = karpv1.NillableDuration{} })
		Eventually(ctx, node.Claim).ShouldNot(consolidatable)
		sim.Never(ctx, timing.SeveralLoops, node.Touched)
	},
}
