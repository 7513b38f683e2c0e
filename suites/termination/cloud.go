package termination

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// cloudSpecs are about a cloud that takes an instance away, or is slow to.
func cloudSpecs() []framework.Spec { return []framework.Spec{interrupted, slowShutdown, failingDelete} }

func terminating(node history.Machine) func() history.Moment {
	return func() history.Moment {
		return node.Became(karpv1.ConditionTypeInstanceTerminating, metav1.ConditionTrue)
	}
}

var interrupted = framework.Spec{
	ID:    "termination-09",
	Name:  "drains a node that the cloud is about to reclaim, even under a budget of 0",
	Needs: []provider.Capability{provider.Injects(fault.Interrupted)}, Since: "v1.6.0", MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web := sim.Deploy(ctx, sim.NodePool(ctx, nodepool.Budget("0")))
		node := web.AwaitReady(ctx)[0]

		By("announcing the interruption")
		notice := sim.Await(ctx, sim.Inject(ctx, fault.Spec{Type: fault.Interrupted}, node).Onset, sim.Timeouts.React)
		sim.AwaitDue(ctx, node.Tainted, notice, 0, 0)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)

		Expect(drained(node)()).To(Happen())
		Expect(node.Pods().Ever()).To(ConsistOf(Satisfy(history.Evicted)))
		Expect(web.AwaitReady(ctx)).NotTo(ContainElement(node))
		Expect(sim.History).To(HaveDeletedOnly(node))
	},
}

var slowShutdown = framework.Spec{
	ID:    "termination-10",
	Name:  "keeps the objects of a node whose instance is slow to shut down, asks every five seconds, and frees its budget",
	Needs: []provider.Capability{provider.Injects(fault.SlowShutdown), provider.LogsCalls}, MaxNodes: 2, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const shutdown, askEvery = 80 * time.Second, 5 * time.Second
		pool := sim.NodePool(ctx, nodepool.Budget("1"))
		web, nodes := steps.Fill(ctx, sim, pool, 2)
		slow, next := nodes[0], nodes[1]
		steps.Vacate(ctx, sim, web)
		sim.Inject(ctx, fault.Spec{Type: fault.SlowShutdown, Delay: metav1.Duration{Duration: shutdown}}, slow)

		By("deleting one node and drifting the other")
		sim.Delete(ctx, slow.Claim())
		sim.Await(ctx, slow.Deleted, sim.Timeouts.React)
		pool.Drift(ctx)
		told := sim.Await(ctx, terminating(slow), sim.Timeouts.Terminate)
		Expect(sim.AwaitDue(ctx, next.Disrupted, told, 0, timing.Nomination+timing.DisruptionLoop)).To(ComeAfter(told))

		By("waiting for the instance")
		asked := history.OfCall(slow.Calls(fault.Delete)[0])
		sim.AwaitDue(ctx, nodeGone(slow), asked, shutdown-history.Skew, history.Skew+askEvery)
		sim.AwaitGone(ctx, sim.Timeouts.React, slow)
		Eventually(ctx, func() []provider.Call { return slow.Calls(fault.Delete) }).Should(ContainElement(HaveField("Result", provider.NotFound)))

		// A change of the Node brings a call sooner, so the usual pause counts and not the shortest.
		pauses := steps.Pauses(slow.Calls(fault.Delete))
		slices.Sort(pauses)
		Expect(pauses[len(pauses)/2]).To(BeNumerically("~", askEvery+time.Second, time.Second), "the median of %v", pauses)
	},
}

var failingDelete = framework.Spec{
	ID:    "termination-11",
	Name:  "keeps a node's finalizers while the provider's Delete fails, and backs off to ten seconds",
	Needs: []provider.Capability{provider.Injects(fault.APIError), provider.LogsCalls}, MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const longestPause = 10 * time.Second
		node := sim.Pod(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]
		outage := sim.Inject(ctx, fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.Delete}})

		By("deleting the Node")
		sim.Delete(ctx, node.Node())
		sim.Await(ctx, outage.Onset, sim.Timeouts.Terminate)
		sim.Never(ctx, time.Minute, nodeGone(node), terminating(node))
		Expect(node.Claim().Finalizers).To(ContainElement(karpv1.TerminationFinalizer))
		pauses := steps.Pauses(node.Calls(fault.Delete))
		Expect(lo.Max(pauses)).To(BeNumerically("~", longestPause+sim.Timeouts.React/2, sim.Timeouts.React/2), "the longest of %v", pauses)
		Expect(len(pauses)).To(BeNumerically(">=", 9), "the pauses double from 100 ms: %v", pauses)

		By("ending the outage")
		sim.AwaitDue(ctx, terminating(node), outage.Lift(ctx), 0, longestPause)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
	},
}
