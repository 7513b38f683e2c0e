package drift

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/internal/karpenter"
	"github.com/karpenter-sawhorse/sawhorse/suites/internal/step"
)

func blockerSpecs() []framework.Spec {
	return []framework.Spec{blocked(step.PDB), blocked(step.DoNotDisruptPod), overruled(step.PDB), overruled(step.DoNotDisruptPod), pinnedNode}
}

func blocked(blocker step.Blocker) framework.Spec {
	return framework.Spec{
		ID: "drift-10", Variant: blocker.Variant,
		Name:     "marks a node Drifted but keeps it while it has " + blocker.Phrase,
		MaxNodes: 2, Takes: 2*time.Minute + 30*time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			web := sim.Deploy(ctx, pool)
			old := web.AwaitReady(ctx)[0]
			release := blocker.Block(ctx, sim, web)

			By("drifting the pool")
			expectDrift(ctx, sim, old, pool.Drift(ctx), "NodePoolDrifted")
			sim.Never(ctx, karpenter.SeveralLoops, old.Touched)
			Expect(pool.EverLaunched()).To(HaveLen(1))
			step.AwaitBlocked(ctx, sim, old, blocker.Cause)

			By("releasing the pod")
			sim.AwaitDue(ctx, old.Touched, release(), 0, karpenter.DisruptionLoop)
			expectReplacement(ctx, sim, web, old)
		},
	}
}

func overruled(blocker step.Blocker) framework.Spec {
	return framework.Spec{
		ID: "drift-13", Variant: blocker.Variant,
		Name:     "drifts a node that has a terminationGracePeriod, and forces out " + blocker.Phrase,
		MaxNodes: 2, Takes: 2*time.Minute + 30*time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			const nodeGrace, podGrace = 70 * time.Second, 20 * time.Second
			pool := sim.NodePool(ctx, nodepool.TerminationGracePeriod(nodeGrace))
			web := sim.Deploy(ctx, pool, workload.Grace(podGrace))
			old := web.AwaitReady(ctx)[0]
			blocker.Block(ctx, sim, web)

			By("drifting the pool")
			drifted := expectDrift(ctx, sim, old, pool.Drift(ctx), "NodePoolDrifted")
			sim.AwaitDue(ctx, old.Disrupted, drifted, 0, chosenWithin)
			deleted := sim.Await(ctx, old.Deleted, sim.Timeouts.Provision)
			sim.AwaitDue(ctx, step.PodDeleted(old), deleted, nodeGrace-podGrace, karpenter.EvictionRetry)
			Expect(old.Pods().Last()).NotTo(Satisfy(history.Evicted))

			sim.AwaitGone(ctx, sim.Timeouts.Terminate, old)
			web.AwaitReady(ctx)
			Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonDrifted, old))
		},
	}
}

var pinnedNode = framework.Spec{
	ID: "drift-13", Variant: "do-not-disrupt-node",
	Name:     "keeps a drifted node that is annotated do-not-disrupt, even with a terminationGracePeriod",
	MaxNodes: 2, Takes: 2*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.TerminationGracePeriod(30*time.Second))
		web := sim.Deploy(ctx, pool)
		old := web.AwaitReady(ctx)[0]
		sim.Annotate(ctx, old.Node(), karpv1.DoNotDisruptAnnotationKey, "true")

		By("drifting the pool")
		expectDrift(ctx, sim, old, pool.Drift(ctx), "NodePoolDrifted")
		sim.Never(ctx, karpenter.SeveralLoops, old.Touched)

		By("removing the annotation")
		sim.AwaitDue(ctx, old.Touched, sim.Annotate(ctx, old.Node(), karpv1.DoNotDisruptAnnotationKey, ""), 0, karpenter.DisruptionLoop)
		expectReplacement(ctx, sim, web, old)
	},
}
