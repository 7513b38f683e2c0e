package chaos

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

func runawaySpecs() []framework.Spec {
	return []framework.Spec{
		runaway("chaos-01", "full consolidation at once", nodepool.Consolidate(0)),
		runaway("chaos-02", "removal of nodes that are empty for 30 seconds", nodepool.RemoveEmpty(30*time.Second)),
	}
}

// runaway makes every node useless as soon as it arrives, so that Karpenter launches one after another for a single pod.
func runaway(id, phrase string, disruption nodepool.Option) framework.Spec {
	const duration, bound = 5 * time.Minute, 35
	return framework.Spec{
		ID:    id,
		Name:  "keeps the node count bounded when every new node is tainted, by " + phrase,
		Needs: []provider.Capability{provider.Spot}, MaxNodes: bound - 1, Takes: 6 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx, nodepool.CapacityTypes(karpv1.CapacityTypeSpot), disruption)
			sim.Deploy(ctx, pool)

			By("tainting each node as it arrives")
			spoilt := map[history.Machine]bool{}
			Consistently(ctx, func() int {
				for _, node := range pool.Machines() {
					if !spoilt[node] && node.Initialized().Happened() {
						spoil(ctx, sim, node)
						spoilt[node] = true
					}
				}
				return pool.Claims().Most(history.Exists)
			}).Within(duration).Should(BeNumerically("<", bound), "the most NodeClaims at once")

			launched := pool.EverLaunched()
			sim.Note("%d nodes were launched, at most %d at once", len(launched), pool.Claims().Most(history.Exists))
			Expect(len(launched)).To(BeNumerically(">=", 3), "nodes launched")
			// The bound alone would also hold if nothing were removed and launches were merely slow.
			overdue := lo.Filter(launched, func(node history.Machine, _ int) bool {
				return time.Since(node.Created().At) > duration/2+sim.Timeouts.React
			})
			Expect(overdue).To(HaveEach(And(
				HaveField("Deleted()", Happen()),
				HaveField("DisruptionReasons()", ConsistOf(karpv1.DisruptionReasonEmpty)),
			)))
		},
	}
}

func spoil(ctx context.Context, sim *framework.Sandbox, machine history.Machine) {
	GinkgoHelper()
	framework.Edit(ctx, sim, machine.Node(), func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "sawhorse.test/spoilt", Effect: corev1.TaintEffectNoExecute})
	})
}
