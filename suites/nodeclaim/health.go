package nodeclaim

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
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

func healthSpecs() []framework.Spec {
	return []framework.Spec{
		registrationHealth("nodepool-edit", "its own edit", nil, func(ctx context.Context, _ *framework.Sandbox, pool *framework.Pool) history.Moment {
			return pool.Nudge(ctx)
		}),
		registrationHealth("restart", "its own edit, and not only until a restart", []provider.Capability{provider.Restarts},
			func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) history.Moment {
				sim.KillController(ctx)
				sim.StartController(ctx)
				steps.Fill(ctx, sim, pool, 2) // one success does not outweigh the two timeouts
				Consistently(ctx, pool.Get).Within(sim.Timeouts.React).Should(HaveCondition(karpv1.ConditionTypeNodeRegistrationHealthy, metav1.ConditionFalse))
				return pool.Nudge(ctx)
			}),
		registrationHealth("nodeclass-edit", "an edit of its NodeClass", []provider.Capability{provider.Drift},
			func(ctx context.Context, sim *framework.Sandbox, _ *framework.Pool) history.Moment {
				return framework.Edit(ctx, sim, sim.NodeClass(ctx), sim.Provider.Details.DriftNodeClass)
			}),
	}
}

func registrationHealth(variant, phrase string, needs []provider.Capability, edit func(context.Context, *framework.Sandbox, *framework.Pool) history.Moment) framework.Spec {
	return framework.Spec{
		ID: "nodeclaim-16", Variant: variant,
		Name:  "marks a pool's registration unhealthy at the second timeout among four outcomes, until " + phrase,
		Needs: append(needs, provider.Injects(fault.NeverRegisters)), Since: "v1.8.0", MaxNodes: 3, Takes: 17 * time.Minute,
		Disruptive: slices.Contains(needs, provider.Restarts),
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx, nodepool.Budget("0"))
			healthy := func(status metav1.ConditionStatus) OmegaMatcher {
				return HaveCondition(karpv1.ConditionTypeNodeRegistrationHealthy, status)
			}
			Eventually(ctx, pool.Get).Should(healthy(metav1.ConditionUnknown))
			web, _ := steps.Fill(ctx, sim, pool, 1)
			Eventually(ctx, pool.Get).Should(healthy(metav1.ConditionTrue))

			By("launching two nodes that never register, a while apart")
			broken := sim.Inject(ctx, fault.Spec{Type: fault.NeverRegisters})
			web.Scale(ctx, 2)
			first := pool.Nth(ctx, 2, sim.Timeouts.Provision)
			sim.Never(ctx, 4*sim.Timeouts.React, first.Registered)
			web.Scale(ctx, 3)
			second := pool.Nth(ctx, 3, sim.Timeouts.Provision)
			steps.Vacate(ctx, sim, web)

			sim.AwaitDue(ctx, first.Deleted, first.Created(), timing.RegistrationTimeout, 0)
			Consistently(ctx, pool.Get).Within(sim.Timeouts.React).Should(healthy(metav1.ConditionTrue))
			sim.AwaitDue(ctx, second.Deleted, second.Created(), timing.RegistrationTimeout, 0)
			Eventually(ctx, pool.Get).Should(HaveCondition(karpv1.ConditionTypeNodeRegistrationHealthy, metav1.ConditionFalse, "RegistrationFailed"))
			sim.AwaitGone(ctx, sim.Timeouts.Terminate, first, second)

			By("making the edit")
			broken.Lift(ctx)
			edit(ctx, sim, pool)
			Eventually(ctx, pool.Get).Should(healthy(metav1.ConditionUnknown))

			By("launching a node that registers, whose outcome is then the only one")
			web.Scale(ctx, len(pool.Machines())+1)
			web.AwaitReady(ctx)
			Eventually(ctx, pool.Get).Should(healthy(metav1.ConditionTrue))
		},
	}
}
