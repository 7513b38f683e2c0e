package static

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
)

func shrinkSpecs() []framework.Spec {
	return []framework.Spec{
		emptied("zero-replicas", "replicas drops to 0", func(ctx context.Context, _ *framework.Sandbox, pool *framework.Pool) history.Moment {
			return pool.Edit(ctx, nodepool.Replicas(0))
		}),
		emptied("pool-deleted", "the pool is deleted", func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) history.Moment {
			return sim.Delete(ctx, pool.Get())
		}),
		inOrder,
		drained,
		adopted,
	}
}

func emptied(variant, phrase string, empty func(context.Context, *framework.Sandbox, *framework.Pool) history.Moment) framework.Spec {
	return framework.Spec{
		ID: "static-04", Variant: variant,
		Name:     "removes all nodes, whatever the budget, and launches none when " + phrase,
		MaxNodes: 2, Takes: 2 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool, nodes := staticPool(ctx, sim, 2, nodepool.Budget("0"))

			asked := empty(ctx, sim, pool)
			for _, node := range nodes {
				sim.AwaitDue(ctx, node.Deleted, asked, 0, 0)
			}
			sim.AwaitGone(ctx, sim.Timeouts.Terminate, nodes...)
			expectNoMore(ctx, sim, pool, 2)
		},
	}
}

var inOrder = framework.Spec{
	ID:    "static-05",
	Name:  "gives up an unlaunched node first, then an empty one, then the cheapest to disrupt, and one with a do-not-disrupt pod last",
	Needs: []provider.Capability{provider.Injects(fault.APIError)}, Disruptive: true,
	MaxNodes: 5, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, nodes := staticPool(ctx, sim, 4)
		guarded, cheap, vacant, dear := nodes[0], nodes[1], nodes[2], nodes[3]
		// The empty node has the most pods, so that only its being empty can put it first.
		for range 4 {
			sim.DaemonSet(ctx, pool, steps.On(vacant)).AwaitReady(ctx)
		}
		sim.Deploy(ctx, pool, steps.On(guarded), workload.DoNotDisrupt()).AwaitReady(ctx)
		sim.Deploy(ctx, pool, steps.On(cheap), workload.Replicas(2)).AwaitReady(ctx)
		sim.Deploy(ctx, pool, steps.On(dear), workload.Replicas(3)).AwaitReady(ctx)

		By("adding a node that cannot launch")
		outage := sim.Inject(ctx, fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.Create}})
		pool.Edit(ctx, nodepool.Replicas(5))
		unlaunched := pool.Nth(ctx, 5, sim.Timeouts.React)
		sim.Await(ctx, outage.Onset, sim.Timeouts.React)

		By("lowering replicas one at a time")
		order := []history.Machine{unlaunched, vacant, cheap, dear}
		for i, next := range order {
			sim.AwaitDue(ctx, next.Deleted, pool.Edit(ctx, nodepool.Replicas(int64(len(order)-i))), 0, 0)
			sim.AwaitGone(ctx, sim.Timeouts.Terminate, next)
			Expect(sim.History).To(HaveDeletedOnly(order[:i+1]...))
		}
		Expect(pool.Machines()).To(ConsistOf(guarded))
	},
}

var drained = framework.Spec{
	ID:    "static-06",
	Name:  "evicts the pods of the nodes that it gives up, which then run on the rest",
	Needs: []provider.Capability{provider.NamedSizes}, MaxNodes: 3, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, nodes := staticPool(ctx, sim, 3)
		web := surplus.Scatter(ctx, sim, pool, 3).Web

		pool.Edit(ctx, nodepool.Replicas(1))
		survivor := steps.AwaitNodes(ctx, sim, pool, 1)[0]

		Expect(web.AwaitReady(ctx)).To(ConsistOf(survivor))
		removed := lo.Without(nodes, survivor)
		Expect(sim.History).To(HaveDeletedOnly(removed...))
		for _, node := range removed {
			Expect(node.Pods().Ever()).To(ContainElement(Satisfy(history.Evicted)))
		}
		Expect(pool.EverLaunched()).To(ConsistOf(nodes))
	},
}

var adopted = framework.Spec{
	ID: "static-04", Variant: "adopted",
	Name:     "gives up a node that it has too many at its next count, which comes once a minute",
	MaxNodes: 3, Takes: 4 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		strays := []history.Machine{sim.NodeClaim(ctx), sim.NodeClaim(ctx)}
		pool, _ := staticPool(ctx, sim, 1, nodepool.Budget("0"))
		// A new label is the one way to grow a pool that prompts no count.
		adopt := func(stray history.Machine) history.Moment {
			sim.Await(ctx, stray.Initialized, sim.Timeouts.Provision)
			join := func(object client.Object) { object.GetLabels()[karpv1.NodePoolLabelKey] = pool.Name }
			framework.Edit[client.Object](ctx, sim, stray.Node(), join)
			return framework.Edit[client.Object](ctx, sim, stray.Claim(), join)
		}
		removal := func(n int) func() history.Moment {
			what := fmt.Sprintf("%s gave up node number %d", pool.Name, n)
			return func() history.Moment {
				return lo.NthOr(pool.Claims().Onsets(what, history.Deleting), n-1, history.Moment{What: what})
			}
		}
		counted := sim.AwaitDue(ctx, removal(1), adopt(strays[0]), 0, recheck)

		By("adopting another node after the next count")
		sim.Never(ctx, time.Until(counted.At.Add(recheck+sim.Timeouts.React)), removal(2))
		adopt(strays[1])
		sim.AwaitDue(ctx, removal(2), counted, 2*recheck, 0)
	},
}
