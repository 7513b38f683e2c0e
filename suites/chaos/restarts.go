package chaos

import (
	"context"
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
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// restartSpecs kill the controller at the moments when it holds something only in memory.
func restartSpecs() []framework.Spec {
	return []framework.Spec{restartBeforeReplacement, restartDuringDrain, restartDuringEviction, restartDuringLaunch}
}

var restartBeforeReplacement = framework.Spec{
	ID:    "chaos-03",
	Name:  "calls off a disruption that a restart interrupted, and decides on it afresh",
	Needs: []provider.Capability{provider.Restarts}, Disruptive: true, MaxNodes: 2, Takes: 4 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.StartupTaint(steps.Warming))
		web := sim.Deploy(ctx, pool)
		old := pool.Nth(ctx, 1, sim.Timeouts.Provision)
		steps.Warm(ctx, sim, old)
		web.AwaitReady(ctx)

		pool.Drift(ctx)
		sim.Await(ctx, old.Disrupted, timing.SeveralLoops)
		replacement := pool.Nth(ctx, 2, sim.Timeouts.React)
		sim.Await(ctx, replacement.Registered, sim.Timeouts.Provision)

		By("restarting the controller while it waits for the replacement")
		sim.KillController(ctx)
		Expect(old.Node()).To(HaveTaint(karpv1.DisruptedTaintKey))
		sim.AwaitDue(ctx, old.Untainted, sim.StartController(ctx), 0, timing.DisruptionLoop)
		Eventually(ctx, old.Claim).ShouldNot(Satisfy(history.Disrupting))

		// The pod would now fit on the replacement, which Karpenter may not count on before it is initialized.
		chosenAgain := func() history.Moment {
			const what = "the node was chosen again"
			return lo.NthOr(old.ClaimChanges().Onsets(what, history.Disrupting), 1, history.Moment{What: what})
		}
		sim.Never(ctx, timing.SeveralLoops, chosenAgain, old.Deleted)

		By("letting the replacement initialize")
		sim.AwaitDue(ctx, chosenAgain, steps.Warm(ctx, sim, replacement), 0, timing.DisruptionLoop)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, old)
		Expect(web.AwaitReady(ctx)).To(ConsistOf(replacement))
		Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonDrifted, old))
	},
}

// killDuringDrain deletes the node of a pod that may not be evicted, and kills the controller once it has tried to.
func killDuringDrain(ctx context.Context, sim *framework.Sandbox, node history.Machine) {
	GinkgoHelper()
	sim.Delete(ctx, node.Claim())
	Eventually(ctx, node.Events).Should(HaveEvent("FailedDraining"))

	By("killing the controller during the drain")
	sim.KillController(ctx)
}

var restartDuringDrain = framework.Spec{
	ID: "chaos-04", Variant: "deadline",
	Name:  "holds a drain to its first deadline after a restart",
	Needs: []provider.Capability{provider.Restarts}, Disruptive: true, MaxNodes: 1, Takes: 4 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const nodeGrace, podGrace, downtime = 3 * time.Minute, 30 * time.Second, 40 * time.Second
		pool := sim.NodePool(ctx, nodepool.TerminationGracePeriod(nodeGrace))
		node := sim.Pod(ctx, pool, workload.DoNotDisrupt(), workload.Grace(podGrace)).AwaitReady(ctx)[0]

		killDuringDrain(ctx, sim, node)
		deadline := sim.Await(ctx, node.Deadline, sim.Timeouts.React)
		sim.Never(ctx, downtime, steps.PodDeleted(node))
		sim.StartController(ctx)

		sim.AwaitDue(ctx, steps.PodDeleted(node), node.Deleted(), nodeGrace-podGrace, timing.EvictionRetry)
		sim.AwaitGone(ctx, podGrace+sim.Timeouts.Terminate, node)
		Expect(node.Deadline()).To(Equal(deadline))
		Expect(node.Untainted()).NotTo(Happen())
	},
}

var restartDuringEviction = framework.Spec{
	ID: "chaos-04", Variant: "pdb",
	Name:  "goes on with a drain after a restart, and still honours a PodDisruptionBudget",
	Needs: []provider.Capability{provider.Restarts}, Disruptive: true, MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		web := sim.Deploy(ctx, sim.NodePool(ctx))
		node := web.AwaitReady(ctx)[0]
		release := steps.PDB.Block(ctx, sim, web)

		killDuringDrain(ctx, sim, node)
		sim.StartController(ctx)
		sim.Never(ctx, 3*timing.EvictionRetry, steps.PodDeleted(node), node.Untainted)

		By("removing the PodDisruptionBudget")
		sim.AwaitDue(ctx, steps.PodDeleted(node), release(), 0, timing.EvictionRetry)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
		Expect(node.Pods().Last()).To(Satisfy(history.Evicted))
		Expect(web.AwaitReady(ctx)).NotTo(ContainElement(node))
	},
}

var restartDuringLaunch = framework.Spec{
	ID:         "chaos-05",
	Name:       "launches a NodeClaim again whose provider ID a restart lost, and ends with one instance for it",
	Needs:      []provider.Capability{provider.Restarts, provider.Injects(fault.APILatency), provider.FindsInstances, provider.LogsCalls},
	Disruptive: true, MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sim.Inject(ctx, fault.Spec{
			Type: fault.APILatency, Methods: []fault.Method{fault.Create}, Delay: metav1.Duration{Duration: 2 * time.Minute}, Count: 1,
		})
		pool := sim.NodePool(ctx)
		web := sim.Deploy(ctx, pool)
		node := pool.Nth(ctx, 1, sim.Timeouts.Provision)
		instances := func() ([]provider.Instance, error) {
			all, err := sim.Provider.Instances.ListInstances(ctx)
			return lo.Filter(all, func(instance provider.Instance, _ int) bool { return instance.NodePool == pool.Name }), err
		}
		Eventually(ctx, instances).Should(HaveLen(1))

		By("restarting the controller before the cloud has answered")
		killed := sim.KillController(ctx)
		Expect(node.Claim().Status.ProviderID).To(BeEmpty())
		sim.AwaitDue(ctx, node.Launched, sim.StartController(ctx), 0, 0)

		Expect(web.AwaitReady(ctx)).To(ConsistOf(node))
		Expect(node.Calls(fault.Create)).To(ContainElement(And(HaveField("At", BeTemporally(">", killed.At)), HaveField("Result", provider.OK))))
		Expect(instances()).To(ConsistOf(HaveField("ProviderID", node.Claim().Status.ProviderID)))
		Expect(pool.EverLaunched()).To(ConsistOf(node))
	},
}
