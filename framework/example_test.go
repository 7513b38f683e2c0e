package framework_test

import (
	"fmt"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
)

// The examples are parts of a spec's Body, which is given these.
var (
	ctx SpecContext
	sim *framework.Sandbox
)

func ExampleSpec() {
	spec := framework.Spec{
		ID: "acme-01", Variant: "short",
		Name:     "deletes a node when it expires",
		MaxNodes: 2, Takes: 5 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			node := sim.Deploy(ctx, sim.NodePool(ctx, nodepool.ExpireAfter(3*time.Minute))).AwaitReady(ctx)[0]
			sim.AwaitDue(ctx, node.Deleted, node.Created(), 3*time.Minute, 0)
		},
	}
	fmt.Println(spec.Key(), spec.AllLabels())
	// Output: acme-01/short [acme acme-01 slow]
}

func ExampleSandbox_NodePool() {
	pool := sim.NodePool(ctx, nodepool.RemoveEmpty(time.Minute), nodepool.Budget("0"))
	pool.Edit(ctx, nodepool.Budget("1"))
}

func ExampleSandbox_NewNodeClass() {
	class := sim.NewNodeClass(ctx, sim.Provider.Details.SkipTaintSync)
	sim.NodePool(ctx, nodepool.Class(class))
}

func ExampleSandbox_NodeClaim() {
	standalone := sim.NodeClaim(ctx)
	sim.Await(ctx, standalone.Initialized, sim.Timeouts.Provision)
}

func ExampleSandbox_Deploy() {
	web := sim.Deploy(ctx, sim.NodePool(ctx), workload.Replicas(3), workload.OnePerNode())
	Expect(web.AwaitReady(ctx)).To(HaveLen(3))
}

func ExampleSandbox_PodTemplate() {
	pods := sim.PodTemplate("batch", sim.NodePool(ctx)).Pod
	pods.Spec.RestartPolicy = corev1.RestartPolicyNever
	sim.Create(ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "batch"}, Spec: batchv1.JobSpec{Template: pods}})
}

// An object that has no namespace needs a name from NewName.
func ExampleSandbox_Create() {
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: sim.NewName("priority")}, Value: 1000}
	sim.Create(ctx, class)
}

func ExampleSandbox_Delete() {
	node := sim.NodeClaim(ctx)
	sim.Delete(ctx, node.Claim())
	sim.AwaitGone(ctx, sim.Timeouts.Terminate, node)
}

func ExampleEdit() {
	node := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]
	framework.Edit(ctx, sim, node.Node(), func(node *corev1.Node) { node.Spec.Unschedulable = true })
}

// The spec lists provider.Injects(fault.InsufficientCapacity) in its Needs.
func ExampleSandbox_Inject() {
	outage := sim.Inject(ctx, fault.Spec{Type: fault.InsufficientCapacity})
	web := sim.Deploy(ctx, sim.NodePool(ctx))
	sim.Await(ctx, outage.Onset, sim.Timeouts.Provision)
	outage.Lift(ctx)
	web.AwaitReady(ctx)
}

// Sicken makes a node unhealthy. Karpenter should repair it once the provider's policy has stopped tolerating that.
func ExampleSandbox_Sicken() {
	node := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]
	policy := sim.Provider.RepairPolicy(corev1.NodeReady, corev1.ConditionFalse)
	sim.Sicken(ctx, policy.Condition, policy.Status, node)
	sim.AwaitDue(ctx, node.Touched, node.Reported(policy.Condition, policy.Status), policy.Toleration, 10*time.Second)
}

func ExampleSandbox_BlockRegistration() {
	lift := sim.BlockRegistration(ctx)
	node := sim.NodeClaim(ctx)
	sim.Never(ctx, sim.Timeouts.Provision, node.Registered)
	lift(ctx)
}

func ExampleSandbox_FreezeNodeClass() {
	pool := sim.NodePool(ctx)
	sim.FreezeNodeClass(ctx, sim.NodeClass(ctx), metav1.ConditionFalse)
	Eventually(ctx, pool.Get).Should(HaveCondition("Ready", metav1.ConditionFalse))
}

func ExampleSandbox_Await() {
	node := sim.NodeClaim(ctx)
	registered := sim.Await(ctx, node.Registered, sim.Timeouts.Provision)
	Expect(registered).To(ComeAfter(node.Launched()))
}

// The node must be deleted no sooner than an hour after its creation, and at most Timeouts.React later.
func ExampleSandbox_AwaitDue() {
	node := sim.Deploy(ctx, sim.NodePool(ctx, nodepool.ExpireAfter(time.Hour))).AwaitReady(ctx)[0]
	sim.AwaitDue(ctx, node.Deleted, node.Created(), time.Hour, 0)
}

func ExampleSandbox_Never() {
	pool := sim.NodePool(ctx, nodepool.Budget("0"))
	node := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]
	pool.Drift(ctx)
	sim.Never(ctx, time.Minute, node.Touched)
}

// The spec is Disruptive, and lists provider.Restarts in its Needs.
func ExampleSandbox_KillController() {
	pool := sim.NodePool(ctx)
	sim.KillController(ctx)
	web := sim.Deploy(ctx, pool)
	sim.StartController(ctx)
	web.AwaitReady(ctx)
}

// The spec lists provider.Metrics in its Needs.
func ExampleSandbox_Metric() {
	pool := sim.NodePool(ctx)
	sim.Deploy(ctx, pool).AwaitReady(ctx)
	Expect(sim.Metric(ctx, "nodeclaims_created_total", map[string]string{"nodepool": pool.Name})).To(ConsistOf(1.0))
}

func ExampleSandbox_Measure() {
	node := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]
	sim.Measure(framework.KPI{Name: "time to initialize", Value: node.Initialized().At.Sub(node.Created().At).Seconds(), Unit: "s"})
}

// The spec describes the bug in its KnownBug.
func ExampleSandbox_ExpectFixed() {
	pool := sim.NodePool(ctx, nodepool.Limit("nodes", "2"))
	sim.Deploy(ctx, pool, workload.Replicas(5), workload.OnePerNode())
	pool.Nth(ctx, 2, sim.Timeouts.Provision)
	sim.ExpectFixed(func(g Gomega) { g.Consistently(ctx, pool.EverLaunched).Within(time.Minute).Should(HaveLen(2)) })
}

func ExampleSandbox_LostRace() {
	race := framework.KnownBug{Problem: "A launch is lost.", Cause: "two controllers write the NodeClaim's status"}
	log, err := sim.Provider.Log(ctx)
	Expect(err).NotTo(HaveOccurred())
	if line := regexp.MustCompile(".*status was overwritten.*" + sim.Name + ".*").FindString(log); line != "" {
		sim.LostRace(race, "Karpenter logged "+line)
		return
	}
	Expect(sim.History).To(HaveDisruptedNothing())
}

func ExamplePool_Drift() {
	pool := sim.NodePool(ctx)
	old := sim.Deploy(ctx, pool).AwaitReady(ctx)[0]
	pool.Drift(ctx)
	sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, old)
	Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonDrifted, old))
}

func ExampleWorkload_Protect() {
	web := sim.Deploy(ctx, sim.NodePool(ctx), workload.Replicas(3))
	web.AwaitReady(ctx)
	web.Protect(ctx, 2)
}
