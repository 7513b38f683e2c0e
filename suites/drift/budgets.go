package drift

import (
	"context"
	"slices"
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
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func budgetSpecs() []framework.Spec {
	return slices.Concat(
		[]framework.Spec{emptyNodes, inOrder, podsFitElsewhere, eachNeedsReplacement},
		lo.Map(steps.Freezes, frozen),
		[]framework.Spec{budgetFilled("recovers", "recovers", false), budgetFilled("goes", "is deleted", true)},
	)
}

// slowToStop makes disruptions last, so that as many overlap as the budget lets.
var slowToStop = workload.SlowToStop(30 * time.Second)

// driftAll drifts a pool's nodes and expects them all to go, exactly that many at once.
// Fewer would pass any limit, but show a budget that is rounded or counted the wrong way.
func driftAll(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, atOnce int) {
	GinkgoHelper()
	old := pool.Machines()
	By("letting the nominations lapse, so that only the budget holds a node back")
	Consistently(ctx, sim.History).Within(timing.Nomination).Should(HaveDisruptedNothing())

	By("drifting the pool")
	pool.Drift(ctx)
	sim.AwaitGone(ctx, time.Duration(len(old))*(sim.Timeouts.Provision+sim.Timeouts.Terminate), old...)
	Expect(pool.Claims().Most(history.Disrupting)).To(Equal(atOnce), "the most nodes that were disrupted at once")
	Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonDrifted, old...))
}

var emptyNodes = framework.Spec{
	ID:       "drift-03",
	Name:     "removes three empty drifted nodes two at a time under a budget of 50%, and replaces none",
	MaxNodes: 3, Takes: 2*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Budget("50%"))
		sim.DaemonSet(ctx, pool, slowToStop) // a node with only daemons is empty
		web, _ := steps.Fill(ctx, sim, pool, 3)
		steps.Vacate(ctx, sim, web)

		driftAll(ctx, sim, pool, 2)
		Expect(pool.EverLaunched()).To(HaveLen(3))
	},
}

var inOrder = framework.Spec{
	ID: "drift-03", Variant: "order",
	Name:  "takes an empty drifted node first, and then the one that drifted first",
	Since: "v1.7.0", MaxNodes: 4, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Budget("0"))
		web, nodes := steps.Fill(ctx, sim, pool, 3)
		web.Scale(ctx, 2)
		Eventually(ctx, web.Pods).Within(sim.Timeouts.Terminate).Should(HaveLen(2))
		full := web.Machines()
		vacant := lo.Without(nodes, full...)[0]

		By("drifting the nodes one by one, the empty one last")
		for _, node := range []history.Machine{full[1], full[0], vacant} {
			expectDrift(ctx, sim, node, sim.Annotate(ctx, node.Claim(), karpv1.NodePoolHashAnnotationKey, "1"), "NodePoolDrifted")
			sim.Never(ctx, history.Skew, node.Touched)
		}
		turn := sim.AwaitDue(ctx, vacant.Disrupted, surplus.Allow(ctx, sim, pool, "1"), 0, timing.DisruptionLoop)
		for _, node := range []history.Machine{full[1], full[0]} {
			chosen := sim.Await(ctx, node.Disrupted, sim.Timeouts.Provision+sim.Timeouts.Terminate)
			Expect(chosen).To(ComeAfter(turn))
			turn = chosen
		}
	},
}

var podsFitElsewhere = framework.Spec{
	ID:    "drift-04",
	Name:  "moves pods onto the other drifted nodes, two nodes at a time under a budget of 50%",
	Needs: []provider.Capability{provider.NamedSizes}, MaxNodes: 4, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Budget("50%"))
		// Beside a spacer a small node has room for one of these pods, and without it for all three.
		spacers, old := steps.Fill(ctx, sim, pool, 3, workload.CPU("1100m"))
		web := sim.Deploy(ctx, pool, workload.Replicas(3), workload.CPU("450m"), slowToStop)
		Expect(web.AwaitReady(ctx)).To(ConsistOf(old))
		steps.Vacate(ctx, sim, spacers)

		driftAll(ctx, sim, pool, 2)
		Expect(web.AwaitReady(ctx)).To(HaveLen(1))
		Expect(pool.EverLaunched()).To(HaveLen(4), "only the last node needs a replacement")
	},
}

var eachNeedsReplacement = framework.Spec{
	ID:       "drift-05",
	Name:     "replaces five full nodes three at a time under a budget of 3",
	MaxNodes: 8, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Budget("3"))
		web, _ := steps.Fill(ctx, sim, pool, 5, slowToStop)

		driftAll(ctx, sim, pool, 3)
		running := func(claim *karpv1.NodeClaim) bool {
			return history.ClaimCondition(claim, karpv1.ConditionTypeInstanceTerminating).Status != metav1.ConditionTrue
		}
		Expect(pool.Claims().Most(running)).To(BeNumerically("<=", 8), "the most nodes that ran at once")
		Expect(web.AwaitReady(ctx)).To(ConsistOf(pool.Machines()))
	},
}

func frozen(freeze steps.Freeze, _ int) framework.Spec {
	return framework.Spec{
		ID: "drift-06", Variant: freeze.Variant,
		Name:     "marks a node Drifted but keeps it " + freeze.Phrase,
		MaxNodes: 2, Takes: 3*time.Minute + 30*time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			web := sim.Deploy(ctx, pool)
			old := web.AwaitReady(ctx)[0]

			By("drifting the pool under a budget of 0")
			lift := freeze.Begin(ctx, sim, pool, timing.SeveralLoops+sim.Timeouts.React)
			expectDrift(ctx, sim, old, pool.Drift(ctx), "NodePoolDrifted")
			sim.Never(ctx, timing.SeveralLoops, old.Touched)
			Expect(sim.History.Events().About(pool.Name)).To(HaveEvent("DisruptionBlocked", "Drifted", "budget"))

			By("letting the budget end")
			sim.AwaitDue(ctx, old.Touched, lift(), 0, timing.DisruptionLoop)
			expectReplacement(ctx, sim, web, old)
		},
	}
}

func budgetFilled(variant, phrase string, deleteIt bool) framework.Spec {
	return framework.Spec{
		ID: "drift-15", Variant: variant,
		Name:  "holds back drift while a node that is not Ready fills the budget, until that " + phrase,
		Needs: []provider.Capability{provider.Injects(fault.NotReady)}, Since: "v1.15.0", MaxNodes: 3, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx, nodepool.Budget("1"))
			_, nodes := steps.Fill(ctx, sim, pool, 2)
			unready, sound := nodes[0], nodes[1]
			sim.Annotate(ctx, unready.Node(), karpv1.DoNotRepairAnnotationKey, "true")
			sim.Annotate(ctx, unready.Node(), karpv1.DoNotDisruptAnnotationKey, "true")
			outage := sim.Sicken(ctx, corev1.NodeReady, corev1.ConditionFalse, unready)

			By("drifting the pool")
			expectDrift(ctx, sim, sound, pool.Drift(ctx), "NodePoolDrifted")
			sim.Never(ctx, timing.SeveralLoops, sound.Touched)

			By("freeing the budget")
			var freed history.Moment
			if deleteIt {
				sim.Delete(ctx, unready.Claim())
				freed = sim.Await(ctx, func() history.Moment {
					return unready.Became(karpv1.ConditionTypeInstanceTerminating, metav1.ConditionTrue)
				}, sim.Timeouts.Terminate)
			} else {
				freed = outage.Lift(ctx)
			}
			sim.AwaitDue(ctx, sound.Disrupted, freed, 0, timing.DisruptionLoop)
			Expect(sound.DisruptionReasons()).To(ConsistOf(karpv1.DisruptionReasonDrifted))
		},
	}
}
