package known

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// designSpecs assert behaviour that was reported as a bug and is intended.
func designSpecs() []framework.Spec {
	return append(repairmode.Both(strandedPool), expiryIgnoresBudgets, scheduleIsNoWindow)
}

// strandedPool needs a StatefulSet. A Deployment's evicted pods would grow the pool to six, which passes the breaker.
func strandedPool(mode repairmode.Mode) framework.Spec {
	return framework.Spec{
		ID:    "known-2739",
		Name:  "leaves two silent nodes of four, and their stateful pods, until one node recovers",
		Needs: []provider.Capability{provider.Repairs(corev1.NodeReady, corev1.ConditionUnknown), provider.Injects(fault.Silent)},
		Since: mode.FirstToRetry(), MaxNodes: 5, Takes: 10 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			const podToleration = 5 * time.Minute // Kubernetes' default for an unreachable node
			toleration := sim.Provider.RepairPolicy(corev1.NodeReady, corev1.ConditionUnknown).Toleration
			db := sim.StatefulSet(ctx, sim.NodePool(ctx), workload.Replicas(4), workload.OnePerNode())
			nodes := db.AwaitReady(ctx)

			By("silencing two nodes")
			recovering := sim.Inject(ctx, fault.Spec{Type: fault.Silent}, nodes[0])
			sim.Sicken(ctx, corev1.NodeReady, corev1.ConditionUnknown, nodes[1])
			for _, silent := range nodes[:2] {
				Eventually(ctx, silent.Events).Within(toleration + timing.SeveralLoops).Should(HaveEvent("NodeRepairBlocked"))
			}
			stuck := func() int { return lo.CountBy(db.Pods(), history.Deleting) }
			Eventually(ctx, stuck).Within(podToleration+sim.Timeouts.Terminate).Should(Equal(2), "pods that are Terminating")
			Consistently(ctx, sim.History).Within(timing.SeveralLoops).Should(HaveDisruptedNothing())
			Expect(stuck()).To(Equal(2), "pods that are Terminating")
			Expect(sim.History.Machines()).To(HaveLen(4))

			By("letting one recover")
			recovering.Lift(ctx)
			sim.AwaitGone(ctx, timing.LegacyRepairRetry+sim.Timeouts.Provision+sim.Timeouts.Terminate, nodes[1])
			mode.ExpectRepairedOnly(sim, nodes[1])
		},
	}
}

var expiryIgnoresBudgets = framework.Spec{
	ID:       "known-1750",
	Name:     "expires four nodes together under a budget of one",
	MaxNodes: 8, Takes: 4 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		lifetime := sim.Timeouts.Provision
		pool := sim.NodePool(ctx, nodepool.Budget("1"), nodepool.ExpireAfter(lifetime))
		_, nodes := steps.Fill(ctx, sim, pool, 4, workload.SlowToStop(30*time.Second))

		for _, node := range nodes {
			// Karpenter pauses for a second after each.
			sim.AwaitDue(ctx, node.Deleted, node.Created(), lifetime, time.Duration(len(nodes))*time.Second)
		}
		Expect(pool.Claims().Most(history.Deleting)).To(Equal(4), "the most NodeClaims that were being deleted at once")
		Expect(sim.History).To(HaveDeletedOnly(nodes...))
	},
}

var scheduleIsNoWindow = framework.Spec{
	ID:       "known-2183",
	Name:     "drifts a whole pool at once outside the schedule of its only budget",
	MaxNodes: 6, Takes: 5 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		web, _ := steps.Fill(ctx, sim, pool, 3, workload.SlowToStop(timing.Nomination+2*timing.DisruptionLoop))
		mostAtOnce := func(budget karpv1.Budget) int {
			nodes := web.AwaitReady(ctx)
			pool.Edit(ctx, nodepool.Budgets(budget))
			drifted := pool.Drift(ctx)
			sim.AwaitGone(ctx, 3*(sim.Timeouts.Provision+sim.Timeouts.Terminate), nodes...)
			return pool.Claims().Since(drifted).Most(history.Disrupting)
		}

		By("drifting under a budget of 1 that applies twelve hours from now")
		schedule := fmt.Sprintf("0 %d * * *", time.Now().UTC().Add(12*time.Hour).Hour())
		Expect(mostAtOnce(karpv1.Budget{Nodes: "1", Schedule: &schedule, Duration: &metav1.Duration{Duration: time.Hour}})).To(Equal(3))

		By("drifting under a budget of 1 with no schedule")
		Expect(mostAtOnce(karpv1.Budget{Nodes: "1"})).To(Equal(1))
	},
}
