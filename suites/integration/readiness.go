package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

const unknownCapacityType = "leased"

func readinessSpecs() []framework.Spec {
	return []framework.Spec{
		invalidPool("only-unknown", "only unknown capacity types", "no valid values", nodepool.CapacityTypes(unknownCapacityType, "borrowed")),
		invalidPool("too-few-known", "fewer known capacity types than its minValues", "not enough valid values", partlyKnown(2)),
		mixedCapacityTypes,
		missingClass,
		deletedClass,
		brokenClass,
		frozenClass("by-admission", metav1.ConditionFalse, "Frozen"),
		frozenClass("unknown-by-admission", metav1.ConditionUnknown, "NodeClassReadinessUnknown"),
	}
}

func partlyKnown(least int) nodepool.Option {
	return nodepool.Require(karpv1.NodeSelectorRequirementWithMinValues{
		Key: karpv1.CapacityTypeLabelKey, Operator: corev1.NodeSelectorOpIn, MinValues: &least,
		Values: []string{unknownCapacityType, karpv1.CapacityTypeOnDemand},
	})
}

// expectIdleUntil expects that a condition keeps a pool from being Ready and from launching, until it is fixed.
func expectIdleUntil(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, condition, reason string, fix func()) {
	GinkgoHelper()
	Eventually(ctx, pool.Get).Should(And(HaveCondition(condition, metav1.ConditionFalse, reason), HaveCondition("Ready", metav1.ConditionFalse)))
	web := sim.Deploy(ctx, pool)
	sim.Never(ctx, timing.SeveralPasses, steps.Created(pool, 1))
	Expect(pool.Get()).To(HaveCondition(condition, metav1.ConditionFalse, reason))

	By("fixing it")
	fix()
	Eventually(ctx, pool.Get).Within(sim.Timeouts.Provision).Should(And(HaveCondition(condition, metav1.ConditionTrue), HaveCondition("Ready", metav1.ConditionTrue)))
	placement.SoleNode(ctx, sim, web)
}

func invalidPool(variant, what, complaint string, invalid nodepool.Option) framework.Spec {
	return framework.Spec{
		ID: "integration-12", Variant: variant,
		Name:  "admits a NodePool with " + what + ", but marks it invalid and launches nothing",
		Since: "v1.5.0", MaxNodes: 1, Takes: 90 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.UnreadyNodePool(ctx, invalid)
			expectIdleUntil(ctx, sim, pool, karpv1.ConditionTypeValidationSucceeded, "NodePoolValidationFailed", func() {
				Expect(pool.Get().Status.Conditions).To(ContainElement(HaveField("Message", And(ContainSubstring(complaint), ContainSubstring(unknownCapacityType)))))
				pool.Edit(ctx, partlyKnown(1))
			})
		},
	}
}

var mixedCapacityTypes = framework.Spec{
	ID:    "integration-13",
	Name:  "uses the known capacity types of a NodePool that also lists an unknown one",
	Since: "v1.5.0", MaxNodes: 1, Takes: 45 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.CapacityTypes(unknownCapacityType, karpv1.CapacityTypeOnDemand))
		node := placement.SoleNode(ctx, sim, sim.Deploy(ctx, pool))
		Expect(node.Node().Labels).To(HaveKeyWithValue(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
	},
}

func named(name string) func(*unstructured.Unstructured) {
	return func(class *unstructured.Unstructured) { class.SetName(name) }
}

var missingClass = framework.Spec{
	ID: "integration-18", Variant: "missing",
	Name:     "launches nothing for a NodePool until its NodeClass exists",
	MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		class := sim.NodeClass(ctx)
		class.SetName(sim.NewName("class"))
		pool := sim.UnreadyNodePool(ctx, nodepool.Class(class))
		expectIdleUntil(ctx, sim, pool, karpv1.ConditionTypeNodeClassReady, "NodeClassNotFound", func() {
			sim.NewNodeClass(ctx, named(class.GetName()))
		})
	},
}

var deletedClass = framework.Spec{
	ID: "integration-18", Variant: "deleting",
	Name:     "launches nothing for a NodePool whose NodeClass is being deleted, until that is made anew",
	MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		class := sim.NewNodeClass(ctx, func(class *unstructured.Unstructured) { class.SetFinalizers([]string{workload.Finalizer}) })
		release := sync.OnceFunc(func() {
			framework.Edit(context.WithoutCancel(ctx), sim, class, func(class *unstructured.Unstructured) {
				class.SetFinalizers(lo.Without(class.GetFinalizers(), workload.Finalizer))
			})
		})
		DeferCleanup(release)
		pool := sim.NodePool(ctx, nodepool.Class(class))

		By("deleting the NodeClass, which a finalizer holds")
		sim.Delete(ctx, class)
		expectIdleUntil(ctx, sim, pool, karpv1.ConditionTypeNodeClassReady, "NodeClassTerminating", func() {
			release()
			Eventually(ctx, pool.Get).Within(sim.Timeouts.Terminate).Should(HaveCondition(karpv1.ConditionTypeNodeClassReady, metav1.ConditionFalse, "NodeClassNotFound"))
			sim.NewNodeClass(ctx, named(class.GetName()))
		})
	},
}

var brokenClass = framework.Spec{
	ID: "integration-18", Variant: "not-ready",
	Name:     "launches nothing for a NodePool while the provider finds its NodeClass not Ready, and passes on the reason",
	Needs:    []provider.Capability{provider.BreaksNodeClass},
	MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, class := sim.NodePool(ctx), sim.NodeClass(ctx)
		setBroken := func(broken bool) {
			framework.Edit(ctx, sim, class, func(class *unstructured.Unstructured) { sim.Provider.Details.BreakNodeClass(class, broken) })
		}

		By("breaking the NodeClass")
		setBroken(true)
		Eventually(ctx, func() (client.Object, error) {
			return class, sim.Client.Get(ctx, client.ObjectKeyFromObject(class), class)
		}).Within(sim.Timeouts.Provision).Should(HaveCondition("Ready", metav1.ConditionFalse))
		var common struct {
			Status struct{ Conditions []metav1.Condition }
		}
		Expect(json.Unmarshal(lo.Must(class.MarshalJSON()), &common)).To(Succeed())
		reason := meta.FindStatusCondition(common.Status.Conditions, "Ready").Reason
		expectIdleUntil(ctx, sim, pool, karpv1.ConditionTypeNodeClassReady, reason, func() { setBroken(false) })
	},
}

func frozenClass(variant string, ready metav1.ConditionStatus, reason string) framework.Spec {
	return framework.Spec{
		ID: "integration-18", Variant: variant,
		Name:     fmt.Sprintf("launches nothing for a NodePool while an admission policy holds its NodeClass at Ready=%s", ready),
		MaxNodes: 1, Takes: 90 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)

			By("freezing the NodeClass")
			lift := sim.FreezeNodeClass(ctx, sim.NodeClass(ctx), ready)
			expectIdleUntil(ctx, sim, pool, karpv1.ConditionTypeNodeClassReady, reason, func() { lift(ctx) })
		},
	}
}
