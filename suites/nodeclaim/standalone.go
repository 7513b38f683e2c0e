package nodeclaim

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
)

func standaloneSpecs() []framework.Spec {
	return []framework.Spec{
		comesUp, coversRequests, undersized, reachesNode, keepsOwnTaints,
		deleting("nodeclaim", "NodeClaim", func(m history.Machine) client.Object { return m.Claim() }),
		deleting("node", "Node", func(m history.Machine) client.Object { return m.Node() }),
	}
}

func requiring(key string, values ...string) func(*karpv1.NodeClaim) {
	return func(claim *karpv1.NodeClaim) {
		claim.Spec.Requirements = slices.DeleteFunc(claim.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool { return r.Key == key })
		claim.Spec.Requirements = append(claim.Spec.Requirements, karpv1.NodeSelectorRequirementWithMinValues{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values})
	}
}

var comesUp = framework.Spec{
	ID:    "nodeclaim-01",
	Name:  "launches, registers and initializes a standalone NodeClaim, on a node that meets its requirements",
	Needs: []provider.Capability{provider.NamedSizes, provider.ThreeZones}, MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		size, zone := sim.Provider.Sizes.Medium, sim.Provider.Zones[2]
		machine := running(ctx, sim, requiring(corev1.LabelInstanceTypeStable, size), requiring(corev1.LabelTopologyZone, zone))

		Expect(machine.Launched()).To(BeDue(machine.Created(), 0, sim.Timeouts.React))
		Expect(machine.Registered()).To(ComeAfter(machine.Launched()))
		Expect(machine.Initialized()).To(ComeAfter(machine.Registered()))
		Expect(machine.Initialized()).To(BeDue(machine.Reported(corev1.NodeReady, corev1.ConditionTrue), 0, sim.Timeouts.Provision))
		Expect(machine.Became("Ready", metav1.ConditionTrue)).To(ComeAfter(machine.Initialized()))
		for _, labels := range []map[string]string{machine.Claim().Labels, machine.Node().Labels} {
			Expect(labels).To(And(HaveKeyWithValue(corev1.LabelInstanceTypeStable, size), HaveKeyWithValue(corev1.LabelTopologyZone, zone)))
		}
		Expect(machine.Claim().Status.ProviderID).To(Equal(machine.Node().Spec.ProviderID))
	},
}

var coversRequests = framework.Spec{
	ID:    "nodeclaim-02",
	Name:  "gives a NodeClaim a node with room for the CPU and memory that it requests",
	Needs: []provider.Capability{provider.NamedSizes}, MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sizes := sim.Provider.Sizes
		requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("3"), corev1.ResourceMemory: resource.MustParse("20Gi")}
		machine := running(ctx, sim, requiring(corev1.LabelInstanceTypeStable, sizes.Small, sizes.Medium, sizes.Large),
			func(claim *karpv1.NodeClaim) { claim.Spec.Resources.Requests = requests })

		for _, allocatable := range []corev1.ResourceList{machine.Claim().Status.Allocatable, machine.Node().Status.Allocatable} {
			for name, requested := range requests {
				Expect(new(allocatable[name]).MilliValue()).To(BeNumerically(">=", requested.MilliValue()), "allocatable %s", name)
			}
		}
	},
}

var undersized = framework.Spec{
	ID: "nodeclaim-02", Variant: "undersized",
	Name:     "reports after ten minutes a Node with less than 90% of the CPU that its NodeClaim was promised, and none with more",
	MaxNodes: 2, Takes: 11 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const checkEvery = 10 * time.Minute
		_, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx), 2)
		short, enough := nodes[0], nodes[1]
		for machine, percent := range map[history.Machine]int64{short: 89, enough: 91} {
			launched := machine.Claim()
			promised := launched.DeepCopy()
			// Thousandths are too coarse: Karpenter's own provider gives a Node only the CPU that its pods request.
			actual := machine.Node().Status.Capacity.Cpu().ScaledValue(resource.Micro)
			promised.Status.Capacity[corev1.ResourceCPU] = *resource.NewScaledQuantity(actual*100/percent, resource.Micro)
			Expect(sim.Client.Status().Patch(ctx, promised, client.MergeFrom(launched))).To(Succeed())
		}
		sim.AwaitDue(ctx, func() history.Moment {
			return short.Became(karpv1.ConditionTypeConsistentStateFound, metav1.ConditionFalse)
		}, short.Launched(), checkEvery, 0)
		Eventually(ctx, short.Events).Should(HaveEvent("FailedConsistencyCheck", "resource cpu"))
		Consistently(ctx, enough.Events).Within(sim.Timeouts.React).ShouldNot(HaveEvent("FailedConsistencyCheck"))
		Expect(enough.Claim()).To(HaveCondition(karpv1.ConditionTypeConsistentStateFound, metav1.ConditionTrue))
	},
}

var team = corev1.Taint{Key: "sawhorse.test/team", Value: "blue", Effect: corev1.TaintEffectNoSchedule}

func decorated(claim *karpv1.NodeClaim) {
	claim.Labels[team.Key] = team.Value
	claim.Annotations = lo.Assign(claim.Annotations, map[string]string{team.Key: team.Value})
	claim.Spec.Taints = append(claim.Spec.Taints, team)
}

func expectRegistered(machine history.Machine) {
	GinkgoHelper()
	node := machine.Node()
	Expect(node.Labels).To(And(HaveKeyWithValue(team.Key, team.Value), HaveKeyWithValue(karpv1.NodeRegisteredLabelKey, "true")))
	Expect(node.Annotations).To(HaveKeyWithValue(team.Key, team.Value))
	Expect(machine.NodeChanges()[0].Object).To(HaveTaint(karpv1.UnregisteredTaintKey))
	Expect(node).NotTo(HaveTaint(karpv1.UnregisteredTaintKey))
	Expect(node.OwnerReferences).To(ContainElement(HaveField("UID", machine.Claim().UID)))
	Expect(node.Finalizers).To(ContainElement(karpv1.TerminationFinalizer))
}

var reachesNode = framework.Spec{
	ID:       "nodeclaim-03",
	Name:     "copies a NodeClaim's labels, annotations and taints to its Node, and takes ownership of that",
	MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		machine := running(ctx, sim, decorated)

		expectRegistered(machine)
		guarded := Or(HaveTaint(karpv1.UnregisteredTaintKey), HaveTaint(team.Key))
		Expect(machine.NodeChanges()).To(HaveEach(HaveField("Object", guarded)), "no pod may slip in between the two taints")
		Expect(machine.Node().Spec.Taints).To(ContainElement(team))
	},
}

var keepsOwnTaints = framework.Spec{
	ID:    "nodeclaim-12",
	Name:  "copies labels and annotations but no taints to a Node that joins with do-not-sync-taints",
	Needs: []provider.Capability{provider.SkipsTaintSync}, Since: "v1.5.0", MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		class := sim.NewNodeClass(ctx, sim.Provider.Details.SkipTaintSync)
		machine := running(ctx, sim, usingClass(class.GetName()), decorated, func(claim *karpv1.NodeClaim) {
			claim.Spec.StartupTaints = append(claim.Spec.StartupTaints, steps.Warming)
		})

		expectRegistered(machine)
		Expect(machine.Node().Labels).To(HaveKeyWithValue(karpv1.NodeDoNotSyncTaintsLabelKey, "true"))
		Expect(machine.NodeChanges()).NotTo(ContainElement(HaveField("Object", Or(HaveTaint(team.Key), HaveTaint(steps.Warming.Key)))))
	},
}

func deleting(variant, kind string, target func(history.Machine) client.Object) framework.Spec {
	return framework.Spec{
		ID: "nodeclaim-04", Variant: variant,
		Name:  "removes the Node, the NodeClaim and the instance when the " + kind + " is deleted",
		Since: "v1.6.0", MaxNodes: 1, Takes: time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			machine := running(ctx, sim)

			By("deleting the " + kind)
			asked := sim.Delete(ctx, target(machine))
			sim.AwaitDue(ctx, machine.Deleted, asked, 0, 0)
			sim.AwaitDue(ctx, machine.Tainted, asked, 0, 0)
			sim.AwaitGone(ctx, sim.Timeouts.Terminate, machine)
			Expect(machine.Gone()).To(BeDue(machine.NodeChanges().Gone("the Node was gone"), 0, sim.Timeouts.React))
			Expect(machine.Claim()).To(HaveCondition(karpv1.ConditionTypeDrained, metav1.ConditionTrue))
		},
	}
}
