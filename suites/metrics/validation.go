package metrics

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/surplus"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// proposal is a consolidation that Karpenter will decide on.
type proposal struct {
	// kind is the metric's consolidation_type.
	kind   string
	reason karpv1.DisruptionReason
	layOut func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) []history.Machine
}

// upset is a change during validation.
type upset struct {
	variant, phrase string
	apply           func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, candidates []history.Machine)
}

const failedValidations = "voluntary_disruption_failed_validations_total"

func validationSpecs() []framework.Spec {
	proposals := []proposal{
		{"empty", karpv1.DisruptionReasonEmpty, func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) []history.Machine {
			return surplus.Empty(ctx, sim, pool, 2)
		}},
		{"single", karpv1.DisruptionReasonUnderutilized, func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) []history.Machine {
			_, nodes := surplus.Oversized(ctx, sim, pool, 1)
			return nodes
		}},
		{"multi", karpv1.DisruptionReasonUnderutilized, func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool) []history.Machine {
			return surplus.Mergeable(ctx, sim, pool).Nodes
		}},
	}
	guarded := upset{"guarded", "gain do-not-disrupt pods", func(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, candidates []history.Machine) {
		sim.Deploy(ctx, pool, workload.Replicas(len(candidates)), workload.OnePerNode(), workload.DoNotDisrupt())
	}}
	frozen := upset{"frozen", "lose their budget", func(ctx context.Context, _ *framework.Sandbox, pool *framework.Pool, _ []history.Machine) {
		pool.Edit(ctx, nodepool.Budget("0"))
	}}
	return append(lo.CrossJoinBy2(proposals, []upset{guarded, frozen}, invalidated), partlyInvalidated)
}

func invalidated(p proposal, u upset) framework.Spec {
	return framework.Spec{
		ID: "metrics-02", Variant: p.kind + "-" + u.variant,
		Name:  fmt.Sprintf("counts the candidates of type %s that %s during validation, and spares them", p.kind, u.phrase),
		Since: "v1.5.0", Needs: []provider.Capability{provider.NamedSizes}, MaxNodes: 2, Takes: 2 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			counted, all := rise(ctx, sim, failedValidations, labels{"consolidation_type": p.kind}), rise(ctx, sim, failedValidations, nil)
			pool := surplus.Pool(ctx, sim)
			candidates := p.layOut(ctx, sim, pool)
			surplus.Release(ctx, sim, pool)
			surplus.AwaitDecision(ctx, sim, pool, p.reason)

			u.apply(ctx, sim, pool, candidates)
			sim.Never(ctx, timing.Validation+sim.Timeouts.React, steps.Touched(candidates...))
			Expect(counted()).To(BeEquivalentTo(len(candidates)), "failed validations of type %s", p.kind)
			Expect(all()).To(BeEquivalentTo(len(candidates)), "failed validations of any type")
		},
	}
}

var partlyInvalidated = framework.Spec{
	ID: "metrics-02", Variant: "empty-partly",
	Name:  "counts no failed validation when only one of two empty nodes gains a pod",
	Since: "v1.5.0", MaxNodes: 2, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		counted := rise(ctx, sim, failedValidations, nil)
		pool := surplus.Pool(ctx, sim)
		nodes := surplus.Empty(ctx, sim, pool, 2)
		allowed := surplus.Allow(ctx, sim, pool, "100%")
		surplus.AwaitDecision(ctx, sim, pool, karpv1.DisruptionReasonEmpty)

		sim.Deploy(ctx, pool, steps.On(nodes[0]))
		surplus.ExpectRemoved(ctx, sim, allowed, karpv1.DisruptionReasonEmpty, nodes[1])
		Expect(counted()).To(BeZero())
	},
}
