package consolidation

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
)

const (
	// quietPeriod is the consolidateAfter of these specs.
	quietPeriod = 40 * time.Second
	// podEventPause is the least time between two updates of lastPodEventTime.
	podEventPause = 10 * time.Second
)

func podEventSpecs() []framework.Spec {
	return []framework.Spec{
		restartedBy("bound", "is bound", func(ctx context.Context, sim *framework.Sandbox, _ *framework.Workload) history.Moment {
			return bound(ctx, sim, sim.Pod(ctx, nil))
		}),
		restartedBy("terminating", "starts to terminate", func(ctx context.Context, sim *framework.Sandbox, resident *framework.Workload) history.Moment {
			return sim.Delete(ctx, resident.Object)
		}, workload.SlowToStop(30*time.Second)),
		restartedBy("finished", "finishes", func(ctx context.Context, sim *framework.Sandbox, resident *framework.Workload) history.Moment {
			return steps.AwaitFinished(ctx, sim, resident, 2*quietPeriod)
		}, workload.FinishAfter(2*quietPeriod)),
		daemonIgnored,
		pacedUpdates,
		busyDestination,
	}
}

func bound(ctx context.Context, sim *framework.Sandbox, pod *framework.Workload) history.Moment {
	GinkgoHelper()
	return sim.Await(ctx, func() history.Moment {
		return pod.Changes().First(pod.Object.GetName()+" was bound", func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	}, sim.Timeouts.React)
}

// podEventTimes are all the values that a node's lastPodEventTime had.
func podEventTimes(node history.Machine) []time.Time {
	return lo.Uniq(lo.FilterMap(node.ClaimChanges(), func(change history.Change[*karpv1.NodeClaim], _ int) (time.Time, bool) {
		return change.Object.Status.LastPodEventTime.UTC(), !change.Object.Status.LastPodEventTime.IsZero()
	}))
}

func isConsolidatable(claim *karpv1.NodeClaim) bool {
	return history.ClaimCondition(claim, karpv1.ConditionTypeConsolidatable).Status == metav1.ConditionTrue
}

// quietNode returns a node whose one pod has not changed for the quiet period. Its pool's budget is 0.
func quietNode(ctx context.Context, sim *framework.Sandbox, options ...workload.Option) (history.Machine, *framework.Workload) {
	GinkgoHelper()
	resident := sim.Pod(ctx, surplus.Pool(ctx, sim, nodepool.Consolidate(quietPeriod)), options...)
	node := resident.AwaitReady(ctx)[0]
	Eventually(ctx, node.Claim).Within(quietPeriod + sim.Timeouts.React).Should(Satisfy(isConsolidatable))
	return node, resident
}

func restartedBy(variant, phrase string, podEvent func(context.Context, *framework.Sandbox, *framework.Workload) history.Moment, options ...workload.Option) framework.Spec {
	return framework.Spec{
		ID: "consolidation-01", Variant: variant,
		Name:     "counts consolidateAfter anew when a pod " + phrase,
		MaxNodes: 1, Takes: 2*time.Minute + 30*time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			node, resident := quietNode(ctx, sim, options...)
			quiet := node.Became(karpv1.ConditionTypeConsolidatable, metav1.ConditionTrue)

			event := podEvent(ctx, sim, resident)
			disturbed := sim.AwaitDue(ctx, func() history.Moment {
				return node.ClaimChanges().Since(quiet).First("the node was no longer Consolidatable",
					func(claim *karpv1.NodeClaim) bool { return !isConsolidatable(claim) })
			}, event, 0, 0)
			recorded := history.Exactly("lastPodEventTime", node.Claim().Status.LastPodEventTime.Time)
			Expect(recorded).To(BeDue(event, 0, sim.Timeouts.React))

			By("waiting for the node to be quiet again")
			sim.AwaitDue(ctx, func() history.Moment {
				return node.ClaimChanges().Since(disturbed).First("the node was Consolidatable again", isConsolidatable)
			}, recorded, quietPeriod, 0)
		},
	}
}

var daemonIgnored = framework.Spec{
	ID: "consolidation-01", Variant: "daemonset",
	Name:     "does not count the coming and going of a DaemonSet's pod",
	MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		node, _ := quietNode(ctx, sim)
		before := podEventTimes(node)
		times := func() []time.Time { return podEventTimes(node) }

		daemon := sim.DaemonSet(ctx, nil)
		daemon.AwaitReady(ctx)
		sim.Delete(ctx, daemon.Object)
		Eventually(ctx, daemon.Pods).Within(sim.Timeouts.Terminate).Should(BeEmpty())
		Consistently(ctx, times).Within(sim.Timeouts.React).Should(Equal(before))
		Expect(node.Claim()).To(Satisfy(isConsolidatable))

		By("adding an ordinary pod")
		sim.Pod(ctx, nil)
		Eventually(ctx, times).Should(HaveLen(len(before) + 1))
	},
}

var pacedUpdates = framework.Spec{
	ID: "consolidation-01", Variant: "paced",
	Name:     "records a stream of pod events once in 10 seconds",
	MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		node := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]

		By("binding a pod every few seconds")
		var bindings []history.Moment
		for range 10 {
			bindings = append(bindings, bound(ctx, sim, sim.Pod(ctx, nil)))
			sim.Never(ctx, 2*time.Second, node.Touched)
		}

		times := podEventTimes(node)
		for i := range len(times) - 1 {
			Expect(times[i+1].Sub(times[i])).To(BeNumerically(">=", podEventPause), "the pause between two of %v", times)
		}
		for _, binding := range bindings {
			Expect(times).To(ContainElement(And(
				BeTemporally(">=", binding.Earliest.Add(-podEventPause)), BeTemporally("<=", binding.At.Add(history.Skew)),
			)), "%s should be recorded, unless another event just was", binding)
		}
	},
}

var busyDestination = framework.Spec{
	ID: "consolidation-01", Variant: "busy-destination",
	Name:  "moves no pod to a node that is within its own consolidateAfter",
	Since: "v1.15.0", Needs: needsSizes, MaxNodes: 2, Takes: 2*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := surplus.Pool(ctx, sim)
		web := sim.Deploy(ctx, nil)
		node := web.AwaitReady(ctx)[0]
		busy := surplus.Pool(ctx, sim, nodepool.Consolidate(time.Hour))
		destination := sim.Deploy(ctx, busy).AwaitReady(ctx)[0]

		surplus.Allow(ctx, sim, pool, "100%")
		surplus.ExpectKept(ctx, sim, node)

		By("shortening the other pool's consolidateAfter")
		surplus.ExpectRemoved(ctx, sim, busy.Edit(ctx, nodepool.Consolidate(time.Second)), underutilized, node)
		Expect(web.AwaitReady(ctx)).To(ConsistOf(destination))
	},
}
