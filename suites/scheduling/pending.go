package scheduling

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func pendingSpecs() []framework.Spec {
	return []framework.Spec{barePod, notYetPending, deployment, cheapestTypes}
}

var barePod = framework.Spec{
	ID: "scheduling-01", Variant: "pod", Labels: []string{framework.Smoke},
	Name:     "launches one node for a pending pod, and tells the pod which",
	MaxNodes: 1, Takes: 45 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		pod := sim.Pod(ctx, pool)
		node := placement.SoleNode(ctx, sim, pod)

		Expect(node.Created()).To(BeDue(pod.Changes().First("the pod was created", history.Exists), 0, timing.BatchIdle+sim.Timeouts.React))
		Expect(node.Claim().OwnerReferences).To(ConsistOf(HaveField("UID", pool.Get().UID)))
		Eventually(ctx, pod.Events).Should(HaveEvent("Nominated", node.Name))
	},
}

var notYetPending = framework.Spec{
	ID: "scheduling-01", Variant: "not-unschedulable",
	Name:     "launches nothing for a pod until its scheduler has turned it down, nor while that preempts others for it",
	MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		pod := sim.Pod(ctx, pool, func(t *workload.Template) { t.Pod.Spec.SchedulerName = "sawhorse" })
		sim.Never(ctx, timing.SeveralPasses, steps.Created(pool, 1))
		turnDown := func(nominatedNode string) history.Moment {
			before := pod.Pods()[0]
			after := before.DeepCopy()
			after.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
			after.Status.NominatedNodeName = nominatedNode
			Expect(sim.Client.Status().Patch(ctx, after, client.MergeFrom(before))).To(Succeed())
			return history.At("the pod was turned down", time.Now())
		}

		By("playing a scheduler that makes room for the pod")
		turnDown("elsewhere")
		sim.Never(ctx, timing.SeveralPasses, steps.Created(pool, 1))

		By("giving that up")
		sim.AwaitDue(ctx, steps.Created(pool, 1), turnDown(""), 0, timing.BatchIdle)
	},
}

var deployment = framework.Spec{
	ID: "scheduling-01", Variant: "deployment",
	Name:     "packs a Deployment's pods onto as few nodes as hold them, and launches no more while those boot",
	Needs:    needsSizes,
	MaxNodes: 3, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.StartupTaint(steps.Warming))
		web := sim.Deploy(ctx, pool, workload.Replicas(6), workload.CPU("700m"))
		Expect(warmExactly(ctx, sim, pool, 3)).To(ConsistOf(web.AwaitReady(ctx)))
	},
}

// warmExactly expects a pool to launch that many nodes and no more while they are held back by steps.Warming.
// So Kubernetes' scheduler binds no pod before Karpenter has planned for all.
func warmExactly(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, nodes int) []history.Machine {
	GinkgoHelper()
	pool.Nth(ctx, nodes, sim.Timeouts.Provision)
	sim.Never(ctx, timing.SeveralPasses, steps.Created(pool, nodes+1))
	for _, machine := range pool.Machines() {
		steps.Warm(ctx, sim, machine)
	}
	return pool.Machines()
}

var cheapestTypes = framework.Spec{
	ID: "scheduling-01", Variant: "instance-types",
	Name:  "lets the cloud choose among all instance types that fit, up to the cheapest 600",
	Needs: needsSizes,
	Since: "v1.6.0", MaxNodes: 2, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const most = 600
		pool := sim.NodePool(ctx, nodepool.Sizes())
		allowed := func(options ...workload.Option) []string {
			return placement.Requirement(sim.Pod(ctx, pool, options...).AwaitReady(ctx)[0], instanceType).Values
		}
		forSmall, forLarge := allowed(), allowed(workload.CPU("12"))

		Expect(forSmall).To(ContainElement(sim.Provider.Sizes.Small))
		Expect(forLarge).To(And(ContainElement(sim.Provider.Sizes.Large), Not(ContainElement(sim.Provider.Sizes.Medium))))
		// Whatever fits the large pod fits the small one, so only the limit can have left it out.
		Expect(len(forSmall)).To(BeNumerically("<=", most))
		if len(forSmall) < most {
			Expect(forSmall).To(ContainElements(forLarge))
		}
	},
}
