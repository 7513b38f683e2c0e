// Package steps holds the steps that Sawhorse's specs share, for anybody's specs to take. The packages below it have
// those for placing pods, for consolidation and for the two modes of repair.
package steps

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
)

// Warming is a startup taint that no cloud knows of. A node initializes only when the spec calls Warm.
var Warming = corev1.Taint{Key: "sawhorse.test/warming", Effect: corev1.TaintEffectNoSchedule}

// Warm takes the Warming taint off a node once it has registered, and returns when it initialized.
func Warm(ctx context.Context, sim *framework.Sandbox, machine history.Machine) history.Moment {
	GinkgoHelper()
	sim.Await(ctx, machine.Registered, sim.Timeouts.Provision)
	sim.Eventually(ctx, machine.Node).ShouldNot(BeNil())
	framework.Edit(ctx, sim, machine.Node(), func(node *corev1.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.MatchTaint(&Warming) })
	})
	return sim.Await(ctx, machine.Initialized, sim.Timeouts.Provision)
}

// Fill gives a pool that many nodes, each with one pod of a new Deployment.
func Fill(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, nodes int, options ...workload.Option) (*framework.Workload, []history.Machine) {
	GinkgoHelper()
	web := sim.Deploy(ctx, pool, append([]workload.Option{workload.Replicas(nodes), workload.OnePerNode()}, options...)...)
	machines := web.AwaitReady(ctx)
	sim.Expect(pool.Machines()).To(HaveLen(nodes))
	return web, machines
}

// Vacate scales a workload to nothing, and returns when its last pod was gone.
func Vacate(ctx context.Context, sim *framework.Sandbox, web *framework.Workload) history.Moment {
	GinkgoHelper()
	web.Scale(ctx, 0)
	return sim.Await(ctx, func() history.Moment { return web.Changes().Gone("the last pod was gone") }, sim.Timeouts.Terminate)
}

// AwaitFinished waits for a bare pod that was made with workload.FinishAfter to end.
func AwaitFinished(ctx context.Context, sim *framework.Sandbox, pod *framework.Workload, run time.Duration) history.Moment {
	GinkgoHelper()
	return sim.Await(ctx, func() history.Moment {
		return pod.Changes().First("the pod finished", func(pod *corev1.Pod) bool {
			return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		})
	}, run+sim.Timeouts.React)
}

// Freeze is a way in which a budget allows no disruption.
type Freeze struct {
	// Variant and Phrase are for a spec's Variant and Name.
	Variant, Phrase string

	Scheduled bool
}

// Freezes are a budget of 0 that always applies, and one that applies in a scheduled window.
var Freezes = []Freeze{
	{Variant: "always", Phrase: "until a budget of 0 is raised"},
	{Variant: "scheduled", Phrase: "until the window of a scheduled budget of 0 ends", Scheduled: true},
}

// Begin freezes a pool for at least that long. The function that it returns lets the freeze end, and says when that is.
func (f Freeze) Begin(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, atLeast time.Duration) (lift func() history.Moment) {
	GinkgoHelper()
	if !f.Scheduled {
		pool.Edit(ctx, nodepool.Budget("0"))
		return func() history.Moment { return Unblock(ctx, sim, pool, nodepool.Budget("100%")) }
	}
	// The window opened an hour ago, so that a schedule read in another time zone would miss it.
	now := time.Now().UTC()
	opened, closes := now.Add(-time.Hour).Truncate(time.Minute), now.Add(atLeast+time.Minute).Truncate(time.Minute)
	pool.Edit(ctx, nodepool.Budgets(karpv1.Budget{Nodes: "100%"}, karpv1.Budget{
		Nodes:    "0",
		Schedule: new(fmt.Sprintf("%d %d * * *", opened.Minute(), opened.Hour())),
		Duration: &metav1.Duration{Duration: closes.Sub(opened)},
	}))
	return func() history.Moment { return history.Exactly("the budget's window closed", closes) }
}
