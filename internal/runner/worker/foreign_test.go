package worker

import (
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// The trials here are of a sandbox on somebody else's cloud.

var agentTaint = corev1.Taint{Key: "example.com/agent", Effect: corev1.TaintEffectNoExecute}

func onTheirCloud(env *framework.Environment) {
	env.Shared, env.Provider.Faults, env.Provider.WorkloadImage = true, nil, "mirror.example/pause:3.10"
	for _, option := range []nodepool.Option{
		nodepool.Label("example.com/network", "mesh"), nodepool.StartupTaint(agentTaint), nodepool.Allow(corev1.LabelArchStable, "amd64"),
		nodepool.Annotation(karpv1.DoNotDisruptAnnotationKey, "true"), nodepool.Budget("0"), nodepool.ExpireAfter(time.Hour),
	} {
		option(env.Provider.NodePool)
	}
	class := lo.Must(env.Provider.NodeClass())
	class.SetUID("live")
	class.SetFinalizers([]string{"example.com/live"})
	class.SetLabels(map[string]string{"team": "a", "app.kubernetes.io/instance": "gitops"})
	env.Provider.NodeClass = func() (*unstructured.Unstructured, error) { return class, nil }
}

func foreignTrial(state report.State, reason string, body func(ginkgo.SpecContext, *framework.Sandbox), needs ...provider.Capability) trial {
	return trial{spec: framework.Spec{Needs: needs, Body: body}, adjust: onTheirCloud, check: func(g Gomega, result report.Spec, _ string) {
		g.Expect(result).To(And(HaveField("Reason", MatchRegexp(reason)), HaveField("State", state), HaveField("LeftOver", false)))
	}}
}

var theirTemplates = foreignTrial(report.Passed, "^$", func(ctx ginkgo.SpecContext, sim *framework.Sandbox) {
	pool := sim.NodePool(ctx, nodepool.Allow(corev1.LabelArchStable, "amd64", "arm64"))
	pool.Edit(ctx, func(pool *karpv1.NodePool) {
		pool.Spec.Template.Labels, pool.Spec.Template.Spec.StartupTaints = nil, nil
	})
	edited := &karpv1.NodePool{}
	Expect(sim.Client.Get(ctx, client.ObjectKey{Name: pool.Name}, edited)).To(Succeed())
	Expect(edited.Spec).To(And(
		HaveField("Template.Labels", HaveKeyWithValue("example.com/network", "mesh")),
		HaveField("Template.Spec.StartupTaints", ConsistOf(agentTaint)),
		HaveField("Template.Spec.Requirements", ContainElement(HaveField("Values", ConsistOf("amd64")))),
		HaveField("Template.Annotations", BeEmpty()),
		// A spec that gives no time is taken to need half an hour.
		HaveField("Template.Spec.ExpireAfter.Duration", HaveValue(Equal(time.Hour+3*(sim.Timeouts.Provision+sim.Timeouts.Terminate)+time.Minute))),
		HaveField("Disruption.Budgets", ConsistOf(HaveField("Nodes", "100%"))),
	))
	class := sim.NodeClass(ctx)
	Expect(class.GetFinalizers()).NotTo(ContainElement("example.com/live"))
	Expect(class.GetLabels()).To(And(HaveKey("team"), Not(HaveKey("app.kubernetes.io/instance"))))
	Expect(sim.PodTemplate("web", pool).Pod.Spec.Containers[0].Image).To(Equal("mirror.example/pause:3.10"))

	loose := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "loose"}, Spec: workload.New("loose").Pod.Spec}
	Expect(sim.TryCreate(ctx, loose)).To(MatchError(ContainSubstring("not confined")))
	root := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "root"}, Spec: sim.PodTemplate("root", pool).Pod.Spec}
	root.Spec.SecurityContext = nil
	Expect(sim.TryCreate(ctx, root)).To(MatchError(ContainSubstring(`violates PodSecurity "restricted`)))
})

var limited = foreignTrial(report.Passed, "^$", func(ctx ginkgo.SpecContext, sim *framework.Sandbox) {
	pool := sim.NodePool(ctx)
	limit := func() string { return lo.ToPtr(pool.Get().Spec.Limits[corev1.ResourceCPU]).String() }
	Expect(limit()).To(Equal("4"), "two small nodes")
	for _, step := range []struct {
		edit nodepool.Option
		cpus string
	}{
		{nodepool.Sizes(sim.Provider.Sizes.Medium), "8"},
		{nodepool.Limit(corev1.ResourceCPU, "3"), "3"},
		{nodepool.Limit(corev1.ResourceCPU, "1000"), "8"},
		{nodepool.Sizes(), "32"},
	} {
		pool.Edit(ctx, step.edit)
		Eventually(ctx, limit).Should(Equal(step.cpus))
	}
	Expect(pool.Get().Spec.Template.Spec.Requirements).To(ContainElement(And(HaveField("Key", HaveSuffix("instance-cpu")), HaveField("Values", ConsistOf("17")))))
})

// undeclared is a spec that does not say that it is Disruptive.
func undeclared(option nodepool.Option, why string) trial {
	return foreignTrial(report.Skipped, why+".*--allow-disruptive$", func(ctx ginkgo.SpecContext, sim *framework.Sandbox) { sim.NodePool(ctx, option) })
}

const archConflict = `^it needs kubernetes.io/arch In \[arm64\], and the provider's NodePool requires kubernetes.io/arch In \[amd64\]$`

var poolRuledOut = foreignTrial(report.Skipped, archConflict, func(ctx ginkgo.SpecContext, sim *framework.Sandbox) {
	sim.NodePool(ctx, nodepool.Allow(corev1.LabelArchStable, "arm64"))
})

var podRuledOut = foreignTrial(report.Skipped, archConflict, func(ctx ginkgo.SpecContext, sim *framework.Sandbox) {
	sim.Deploy(ctx, nil, workload.Select(corev1.LabelArchStable, "arm64"))
})

var sizeRuledOut = foreignTrial(report.Skipped, "^no instance type meets", func(ctx ginkgo.SpecContext, sim *framework.Sandbox) {
	sim.Deploy(ctx, sim.NodePool(ctx, nodepool.Sizes("c-2x-arm64-linux"))).AwaitReady(ctx)
})

// patched ends in a wait that only the end of the fault can cut short.
var patched = foreignTrial(report.Skipped, "^the fault cannot hold: DiskPressure=True was overwritten", func(ctx ginkgo.SpecContext, sim *framework.Sandbox) {
	const own corev1.NodeConditionType = "ExampleTrouble"
	node := sim.NodeClaim(ctx)
	sim.Await(ctx, node.Registered, sim.Timeouts.Provision)
	Eventually(ctx, node.Node).Within(sim.Timeouts.Provision).Should(match.HaveCondition(corev1.NodeReady, metav1.ConditionTrue))
	condition := func() corev1.NodeCondition { return history.NodeCondition(node.Node(), own) }
	asKubelet := func(edit func(*corev1.Node)) {
		before := node.Node()
		after := before.DeepCopy()
		edit(after)
		Expect(sim.Client.Status().Patch(ctx, after, client.StrategicMergeFrom(before))).To(Succeed())
	}

	injection := sim.Sicken(ctx, own, corev1.ConditionTrue, node)
	Expect(injection.Onset()).To(match.Happen())
	injection.Lift(ctx)
	Eventually(ctx, condition).Should(BeZero())

	curable := fault.Causing(own, corev1.ConditionTrue)
	curable.Condition.Reason, curable.ClearedByReboot = "Stuck", true
	sim.Inject(ctx, curable, node)
	Eventually(ctx, condition).Should(HaveField("Reason", "Stuck"))
	asKubelet(func(node *corev1.Node) { node.Status.NodeInfo.BootID = "second" })
	Eventually(ctx, condition).Should(BeZero())

	sim.Sicken(ctx, corev1.NodeDiskPressure, corev1.ConditionTrue, node)
	asKubelet(func(node *corev1.Node) {
		node.Status.Conditions = lo.Replace(node.Status.Conditions, history.NodeCondition(node, corev1.NodeDiskPressure),
			corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse}, 1)
	})
	sim.Await(ctx, node.Gone, time.Hour)
}, provider.Injects(fault.NodeCondition), provider.Injects(fault.DiskPressure))
