package readiness

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// stuckSpecs are about one node that never initializes.
func stuckSpecs() []framework.Spec {
	return slices.Concat(
		keepsStartupTaint("readiness-01", "replaces a node that keeps a startup taint beyond the TTL", "100%"),
		stuckBy(cause{
			variant: "never-ready", phrase: "is not Ready", reason: "NodeNotReady",
			fault: fault.Spec{Type: fault.NeverReady},
		}),
		stuckBy(cause{
			variant: "ephemeral-taint", phrase: "has a well-known temporary taint", reason: "KnownEphemeralTaintsExist",
			fault: fault.Spec{Type: fault.KeepsStartupTaint, Taint: &corev1.Taint{
				Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule,
			}},
		}),
		stuckBy(cause{
			variant: "missing-resource", phrase: "lacks an extended resource that its pod requests", reason: "ResourceNotRegistered",
			fault: fault.Spec{Type: fault.MissingResource},
		}),
		[]framework.Spec{withoutTTL},
		keepsStartupTaint("readiness-08", "replaces a node that is stuck beyond the TTL under a budget of 0", "0"),
	)
}

func keepsStartupTaint(id, name, budget string) []framework.Spec {
	return repairmode.Both(func(mode repairmode.Mode) framework.Spec {
		return framework.Spec{
			ID: id, Name: name,
			Needs: needsTTLAnd(), MaxNodes: 2, Takes: 3 * time.Minute,
			Body: func(ctx SpecContext, sim *framework.Sandbox) {
				pool := coldPool(ctx, sim, nodepool.Budget(budget))
				web := sim.Deploy(ctx, pool)
				stuck := registered(ctx, sim, pool, 1)

				awaitRepair(ctx, sim, mode, stuck, ttl)
				Expect(stuck.Claim()).To(HaveCondition(karpv1.ConditionTypeInitialized, metav1.ConditionUnknown, "StartupTaintsExist"))

				replacement := registered(ctx, sim, pool, 2)
				steps.Warm(ctx, sim, replacement)
				expectReplaced(ctx, sim, mode, stuck, replacement)
				Expect(web.AwaitReady(ctx)).To(ConsistOf(replacement))
			},
		}
	})
}

// cause is a fault that keeps a node from initializing, and the reason that its NodeClaim then gives.
type cause struct {
	variant, phrase, reason string
	fault                   fault.Spec
}

func stuckBy(c cause) []framework.Spec {
	needs := needsTTLAnd(provider.Injects(c.fault.Type))
	if c.fault.Type == fault.MissingResource {
		needs = append(needs, provider.ExtendedResource)
	}
	return repairmode.Both(func(mode repairmode.Mode) framework.Spec {
		return framework.Spec{
			ID: "readiness-02", Variant: c.variant,
			Name:  "replaces a node that, beyond the TTL, still " + c.phrase,
			Needs: needs, MaxNodes: 2, Takes: 2 * time.Minute,
			Body: func(ctx SpecContext, sim *framework.Sandbox) {
				// Shorter than any toleration of Ready=False, so that it is the TTL that ends the node.
				const shortTTL = time.Minute
				once, poolOptions, podOptions := c.fault, []nodepool.Option{withTTL(sim, shortTTL)}, []workload.Option(nil)
				once.Count = 1
				if once.Type == fault.MissingResource {
					once.Resource = sim.Provider.Details.ExtendedResource
					poolOptions, podOptions = append(poolOptions, nodepool.Sizes()), append(podOptions, workload.Request(once.Resource, "1"))
				}
				sim.Inject(ctx, once)
				pool := sim.NodePool(ctx, poolOptions...)
				web := sim.Deploy(ctx, pool, podOptions...)
				stuck := registered(ctx, sim, pool, 1)

				awaitRepair(ctx, sim, mode, stuck, shortTTL)
				Expect(stuck.Claim()).To(HaveCondition(karpv1.ConditionTypeInitialized, metav1.ConditionUnknown, c.reason))
				expectReplaced(ctx, sim, mode, stuck, web.AwaitReady(ctx)[0])
			},
		}
	})
}

var withoutTTL = framework.Spec{
	ID:       "readiness-04",
	Name:     "launches another node within the hour for a pod whose node never initializes, with no TTL set",
	MaxNodes: 2, Takes: time.Hour + 2*time.Minute,
	KnownBug: &framework.KnownBug{
		Problem: "A node that registers and never initializes stays for ever, and its pod gets no other.",
		Report:  "https://github.com/kubernetes-sigs/karpenter/issues/3242",
		Cause: "Liveness.Reconcile in pkg/controllers/nodeclaim/lifecycle/liveness.go has no timeout for a NodeClaim " +
			"that is Registered, and provisioning goes on counting on its node.",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.StartupTaint(steps.Warming), nodepool.Consolidate(0))
		web := sim.Deploy(ctx, pool)
		stuck := registered(ctx, sim, pool, 1)
		Eventually(ctx, stuck.Claim).Within(sim.Timeouts.Provision).
			Should(HaveCondition(karpv1.ConditionTypeInitialized, metav1.ConditionUnknown, "StartupTaintsExist"))

		sim.ExpectFixed(func(g Gomega) {
			g.Eventually(ctx, func() history.Moment {
				return pool.Claims().First("a second node was launched", func(claim *karpv1.NodeClaim) bool { return claim.Name != stuck.Name })
			}).Within(time.Hour).WithPolling(timing.PodRecheck).Should(Happen())
		})

		if len(pool.EverLaunched()) == 1 {
			Expect(stuck.Touched()).NotTo(Happen())
			By("deleting the stuck node by hand")
			sim.Delete(ctx, stuck.Claim())
		}
		replacement := registered(ctx, sim, pool, 2)
		steps.Warm(ctx, sim, replacement)
		Expect(web.AwaitReady(ctx)).To(ConsistOf(replacement))
	},
}
