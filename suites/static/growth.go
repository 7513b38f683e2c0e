package static

import (
	"context"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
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

func growthSpecs() []framework.Spec {
	return []framework.Spec{raised, templated, limited, recounted, besideDynamic, deletedNode, lostNode, idle}
}

var raised = framework.Spec{
	ID: "static-01", Labels: []string{framework.Smoke},
	Name:     "launches exactly as many nodes as replicas asks for, with no pods, and more when that is raised",
	MaxNodes: 4, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, nodes := staticPool(ctx, sim, 2)

		By("raising replicas")
		sim.AwaitDue(ctx, steps.Created(pool, 4), pool.Edit(ctx, nodepool.Replicas(4)), 0, 0)
		Expect(steps.AwaitNodes(ctx, sim, pool, 4)).To(ContainElements(nodes))
		expectNoMore(ctx, sim, pool, 4)
		Expect(pool.Get().Status.Nodes).To(HaveValue(BeEquivalentTo(4)))
		Expect(sim.History).To(HaveDisruptedNothing())
	},
}

var templated = framework.Spec{
	ID:       "static-02",
	Name:     "gives every node the labels, annotations and taints of the template",
	MaxNodes: 2, Takes: 30 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const key = "sawhorse.test/team"
		taint := corev1.Taint{Key: key, Value: "tainted", Effect: corev1.TaintEffectNoSchedule}
		pool, nodes := staticPool(ctx, sim, 2, nodepool.Label(key, "labelled"), nodepool.Annotation(key, "annotated"), nodepool.Taint(taint))

		for _, node := range nodes {
			Expect(node.Node().Labels).To(And(HaveKeyWithValue(key, "labelled"), HaveKeyWithValue(karpv1.NodePoolLabelKey, pool.Name)))
			Expect(node.Node().Annotations).To(HaveKeyWithValue(key, "annotated"))
			Expect(node.Node().Spec.Taints).To(ContainElement(taint))
		}
	},
}

var limited = framework.Spec{
	ID: "static-03", Variant: "raised",
	Name:     "stops at the node limit, and again when that is raised",
	MaxNodes: 3, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Replicas(4), limit(2))
		steps.AwaitNodes(ctx, sim, pool, 2)
		expectNoMore(ctx, sim, pool, 2)

		By("raising the limit")
		sim.AwaitDue(ctx, steps.Created(pool, 3), pool.Edit(ctx, limit(3)), 0, recheckAtLimit)
		steps.AwaitNodes(ctx, sim, pool, 3)
		Expect(pool.EverLaunched()).To(HaveLen(3))
	},
}

var recounted = framework.Spec{
	ID: "static-03", Variant: "recounted",
	Name:  "logs every 30 seconds that the node limit holds a pool back",
	Needs: []provider.Capability{provider.ShowsLog}, MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, _ := staticPool(ctx, sim, 1, limit(1))
		pool.Edit(ctx, nodepool.Replicas(2))
		expectNoMore(ctx, sim, pool, 1)

		log, err := sim.Provider.Log(ctx)
		Expect(err).NotTo(HaveOccurred())
		lines := regexp.MustCompile(`"time":"([^"]+)".*node limit reached.*`+pool.Name).FindAllStringSubmatch(log, -1)
		times := lo.Map(lines, func(line []string, _ int) time.Time { return lo.Must(time.Parse(time.RFC3339, line[1])) })
		Expect(len(times)).To(BeNumerically(">=", 3), "log lines, at %v", times)
		// The edit itself may prompt several counts, so only the last pause is Karpenter's own.
		last, previous := history.At("the last count", times[len(times)-1]), history.At("the one before", times[len(times)-2])
		Expect(last).To(BeDue(previous, recheckAtLimit, sim.Timeouts.React/2))
	},
}

var besideDynamic = framework.Spec{
	ID:    "static-09",
	Name:  "leaves pods that do not fit the static nodes to a dynamic pool",
	Needs: []provider.Capability{provider.NamedSizes}, MaxNodes: 4, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, nodes := staticPool(ctx, sim, 2)

		By("asking for twice the room, with no other pool")
		web := sim.Deploy(ctx, nil, workload.Replicas(4), workload.CPU("1200m"))
		sim.Never(ctx, timing.BatchMax+timing.PodRecheck, steps.Created(pool, 3))

		By("adding a dynamic pool")
		dynamic := sim.NodePool(ctx)
		Expect(web.AwaitReady(ctx)).To(And(HaveLen(4), ContainElements(nodes)))
		Expect(dynamic.EverLaunched()).To(HaveLen(2))
		Expect(pool.EverLaunched()).To(ConsistOf(nodes))
	},
}

// expectRefilled expects one new node as soon as one of the pool's two is deleted.
func expectRefilled(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, lost history.Machine) {
	GinkgoHelper()
	// Karpenter's count may lag behind the deletion, and is then repeated when the NodeClaim is gone.
	sim.AwaitGone(ctx, sim.Timeouts.Terminate, lost)
	Expect(sim.Await(ctx, steps.Created(pool, 3), sim.Timeouts.React)).To(ComeAfter(lost.Deleted()))
	steps.AwaitNodes(ctx, sim, pool, 2)
	Expect(pool.EverLaunched()).To(HaveLen(3))
	Expect(sim.History).To(HaveDeletedOnly(lost))
}

var deletedNode = framework.Spec{
	ID: "static-12", Variant: "deleted",
	Name:     "refills the pool when a Node is deleted",
	MaxNodes: 2, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, nodes := staticPool(ctx, sim, 2)
		sim.Delete(ctx, nodes[0].Node())
		expectRefilled(ctx, sim, pool, nodes[0])
	},
}

var lostNode = framework.Spec{
	ID: "static-12", Variant: "lost",
	Name:  "refills the pool when an instance vanishes",
	Needs: []provider.Capability{provider.Injects(fault.Vanishes)}, MaxNodes: 2, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, nodes := staticPool(ctx, sim, 2)
		sim.Inject(ctx, fault.Spec{Type: fault.Vanishes}, nodes[0])
		sim.Await(ctx, nodes[0].Deleted, sim.Timeouts.Provision+timing.GarbageCollection)
		expectRefilled(ctx, sim, pool, nodes[0])
	},
}

var idle = framework.Spec{
	ID: "static-12", Variant: "idle",
	Name:     "consolidates neither an empty nor an underused static node, while it removes an empty dynamic one",
	MaxNodes: 3, Takes: 2*time.Minute + 30*time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, nodes := staticPool(ctx, sim, 2, nodepool.Consolidate(0))
		sim.Deploy(ctx, pool).AwaitReady(ctx)
		// With no dynamic pool at all, Karpenter could not even simulate a consolidation.
		dynamic := surplus.Pool(ctx, sim)
		control := surplus.Empty(ctx, sim, dynamic, 1)

		surplus.ExpectRemoved(ctx, sim, surplus.Allow(ctx, sim, dynamic, "100%"), karpv1.DisruptionReasonEmpty, control...)
		sim.Never(ctx, timing.DisruptionLoop+timing.Validation, steps.Touched(nodes...))
	},
}
