package consolidation

import (
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

var cheapestToDisruptFirst = framework.Spec{
	ID:    "consolidation-17",
	Name:  "replaces nodes of one price in the order of their pods' disruption cost, or else of their deletion cost",
	Since: "v1.15.0", Needs: needsSizes, MaxNodes: 5, Takes: 6 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const onePod = 1 << 27 // the cost that weighs as much as one more pod
		rising := []map[string]int{
			{karpv1.DisruptionCostAnnotationKey: -onePod / 2, corev1.PodDeletionCost: 8 * onePod},
			{},
			{corev1.PodDeletionCost: onePod},
			{karpv1.DisruptionCostAnnotationKey: 2 * onePod},
		}
		pool := surplus.Pool(ctx, sim)
		_, nodes := surplus.Oversized(ctx, sim, pool, len(rising))
		for i, costs := range rising {
			for key, cost := range costs {
				sim.Annotate(ctx, nodes[i].Pods().Current()[0], key, strconv.Itoa(cost))
			}
		}

		last := surplus.Allow(ctx, sim, pool, "1")
		for _, node := range nodes {
			touched := sim.Await(ctx, node.Touched, timing.SeveralLoops+sim.Timeouts.Provision+sim.Timeouts.Terminate)
			Expect(touched).To(ComeAfter(last))
			last = touched
		}
		sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, nodes...)
		Expect(sim.History).To(HaveDisruptedOnly(underutilized, nodes...))
	},
}
