package scheduling

import (
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

const overLimit = "exceed limits"

func poolSpecs() []framework.Spec {
	return []framework.Spec{heaviestPool, strictMinValues, relaxedMinValues, cpuLimit, lighterPool, recheck}
}

var heaviestPool = framework.Spec{
	ID:       "scheduling-07",
	Name:     "launches from the heaviest NodePool that fits, whatever its price, name and age",
	Needs:    needsSizes,
	MaxNodes: 1, Takes: 45 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sim.NodePool(ctx, nodepool.Weight(49))
		heaviest := sim.NodePool(ctx, nodepool.Weight(50), nodepool.Sizes(sim.Provider.Sizes.Medium))
		sim.NodePool(ctx, nodepool.Weight(100), nodepool.Taint(corev1.Taint{Key: "sawhorse.test/reserved", Effect: corev1.TaintEffectNoSchedule}))
		sim.NodePool(ctx)

		node := placement.SoleNode(ctx, sim, sim.Deploy(ctx, nil))
		Expect(heaviest.Machines()).To(ConsistOf(node))
	},
}

// atLeast asks for a choice among that many of the three named sizes, of which two fit needsMedium.
func atLeast(sim *framework.Sandbox, sizes int) nodepool.Option {
	return nodepool.Require(karpv1.NodeSelectorRequirementWithMinValues{
		Key: instanceType, Operator: corev1.NodeSelectorOpIn, Values: namedSizes(sim), MinValues: &sizes,
	})
}

var needsMedium = workload.CPU("2500m")

func expectChoiceOf(node history.Machine, sizes int, relaxed bool) {
	GinkgoHelper()
	Expect(placement.Requirement(node, instanceType)).To(And(HaveField("Values", HaveLen(sizes)), HaveField("MinValues", HaveValue(Equal(sizes)))))
	Expect(node.Claim().Annotations).To(HaveKeyWithValue(karpv1.NodeClaimMinValuesRelaxedAnnotationKey, strconv.FormatBool(relaxed)))
}

var strictMinValues = framework.Spec{
	ID: "scheduling-10", Variant: "strict",
	Name:  "launches nothing for a pod that leaves fewer instance types than minValues",
	Needs: needsSizes,
	Since: "v1.6.0", MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, atLeast(sim, 3))
		pod := sim.Pod(ctx, pool, needsMedium)
		placement.AwaitRefusal(ctx, sim, pod, "minValues")
		sim.Never(ctx, timing.SeveralPasses, steps.Created(pool, 1))

		By("asking for just as many as it leaves")
		pool.Edit(ctx, atLeast(sim, 2))
		expectChoiceOf(placement.SoleNode(ctx, sim, pod), 2, false)
	},
}

var relaxedMinValues = framework.Spec{
	ID: "scheduling-10", Variant: "best-effort",
	Name:     "lowers minValues where it must under the policy BestEffort, and says so on the NodeClaim",
	Needs:    needsSizes,
	Settings: provider.Settings{Flags: map[string]string{"min-values-policy": "BestEffort"}},
	Since:    "v1.6.0", MaxNodes: 2, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, atLeast(sim, 3))
		expectChoiceOf(placement.SoleNode(ctx, sim, sim.Pod(ctx, pool)), 3, false)

		By("adding a pod that leaves only two instance types")
		expectChoiceOf(sim.Pod(ctx, pool, needsMedium).AwaitReady(ctx)[0], 2, true)
	},
}

var cpuLimit = framework.Spec{
	ID: "scheduling-17", Variant: "pending",
	Name:     "launches up to a NodePool's CPU limit and not beyond, and tells the pods that are left over",
	Needs:    needsSizes,
	MaxNodes: 3, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Limit(corev1.ResourceCPU, "4"))
		web := sim.Deploy(ctx, pool, workload.Replicas(3), workload.OnePerNode())
		placement.AwaitRefusal(ctx, sim, web, overLimit, pool.Name)
		Eventually(ctx, web.Machines).Within(sim.Timeouts.Provision).Should(HaveLen(2))
		Eventually(ctx, func() string { return pool.Get().Status.Resources.Cpu().String() }).Should(Equal("4"))

		By("raising the limit by a little less than a node")
		pool.Edit(ctx, nodepool.Limit(corev1.ResourceCPU, "5990m"))
		sim.Never(ctx, timing.SeveralPasses, steps.Created(pool, 3))

		By("raising it by the rest")
		raised := pool.Edit(ctx, nodepool.Limit(corev1.ResourceCPU, "6"))
		sim.AwaitDue(ctx, steps.Created(pool, 3), raised, 0, timing.PodRecheck+timing.BatchIdle)
		web.AwaitReady(ctx)
	},
}

var lighterPool = framework.Spec{
	ID: "scheduling-17", Variant: "lighter-pool",
	Name:     "turns to a lighter NodePool for the pods that a heavier one's CPU limit leaves over",
	Needs:    needsSizes,
	MaxNodes: 3, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		heavy, light := sim.NodePool(ctx, nodepool.Weight(10), nodepool.Limit(corev1.ResourceCPU, "4")), sim.NodePool(ctx)
		web := sim.Deploy(ctx, nil, workload.Replicas(3), workload.OnePerNode())
		web.AwaitReady(ctx)

		Expect(heavy.EverLaunched()).To(HaveLen(2))
		Expect(light.EverLaunched()).To(HaveLen(1))
		Expect(web.Events()).NotTo(HaveEvent("FailedScheduling"))
	},
}

var recheck = framework.Spec{
	ID: "scheduling-17", Variant: "recheck",
	Name:     "looks again after ten seconds at a pod that it could not place",
	MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Limit(corev1.ResourceCPU, "0"))
		began := history.Exactly("the pod was asked for", time.Now())
		pod := sim.Pod(ctx, pool)
		refused := placement.AwaitRefusal(ctx, sim, pod, overLimit)

		By("lifting the limit, which by itself prompts no new look")
		pool.Edit(ctx, nodepool.Limit(corev1.ResourceCPU, "1000"))
		launched := sim.AwaitDue(ctx, steps.Created(pool, 1), began, timing.PodRecheck+timing.BatchIdle, timing.PodRecheck)
		Expect(launched).To(BeDue(refused, 0, timing.PodRecheck+sim.Timeouts.React/2))
		pod.AwaitReady(ctx)
	},
}
