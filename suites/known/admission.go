package known

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// admissionSpecs are about settings that are admitted and then misread. Refusing them is as good a fix as any.
func admissionSpecs() []framework.Spec {
	frozenOn := func(schedule string, reasons ...karpv1.DisruptionReason) karpv1.Budget {
		return karpv1.Budget{Nodes: "0", Reasons: reasons, Schedule: &schedule, Duration: &metav1.Duration{Duration: time.Hour}}
	}
	unreadableSchedule := &framework.KnownBug{
		Problem: "A budget whose schedule cannot be parsed is admitted, and stops all voluntary disruption in its pool, repair included.",
		Report:  report(1866),
		Cause: "pkg/apis/v1/nodepool.go: the schedule's pattern only counts fields, and MustGetAllowedDisruptions answers 0 " +
			"on an error in any budget, whatever its reasons",
	}
	return []framework.Spec{
		misreadBudget(framework.Spec{
			ID: "known-1866", Variant: "repair",
			Name:  "refuses a drift budget for the days sat-sun, or still repairs nodes",
			Needs: steps.NeedsUnhealthy, Since: "v1.15.0", KnownBug: unreadableSchedule,
		}, makeSick, frozenOn("0 0 * * sat-sun", karpv1.DisruptionReasonDrifted), frozenOn("0 0 * * sat,sun", karpv1.DisruptionReasonDrifted)),
		misreadBudget(framework.Spec{
			ID: "known-1866", Variant: "emptiness",
			Name:     "refuses a drift budget for the days 1-7, or still removes empty nodes",
			KnownBug: unreadableSchedule,
		}, makeEmpty, frozenOn("0 0 * * 1-7", karpv1.DisruptionReasonDrifted), frozenOn("0 0 * * 0-6", karpv1.DisruptionReasonDrifted)),
		misreadBudget(framework.Spec{
			ID:   "known-impossible-date-freezes-pool",
			Name: "refuses a budget that is scheduled for 31 April, or never applies it",
			KnownBug: &framework.KnownBug{
				Problem: "A budget that is scheduled for a date that never comes applies all the time.",
				Cause:   "pkg/apis/v1/nodepool.go: Budget.IsActive takes cron's zero time, which means never, for a start in the past",
			},
		}, makeEmpty, frozenOn("0 0 31 4 *"), frozenOn(fmt.Sprintf("0 0 1 %d *", time.Now().AddDate(0, 6, 0).Month()))),
		misreadBudget(framework.Spec{
			ID:   "known-huge-budget-freezes-pool",
			Name: "refuses a budget of three billion nodes, or allows one node under it",
			KnownBug: &framework.KnownBug{
				Problem: "A budget of three billion nodes allows none.",
				Cause:   "pkg/apis/v1/nodepool.go: GetIntStrFromValue cuts the number to 32 bits, which makes it negative",
			},
		}, makeEmpty, karpv1.Budget{Nodes: "3000000000"}, karpv1.Budget{Nodes: "2000000000"}),
		emptyReasons,
		hugeDuration("expire-after", "spec", "template", "spec", "expireAfter"),
		hugeDuration("termination-grace-period", "spec", "template", "spec", "terminationGracePeriod"),
		hugeDuration("consolidate-after", "spec", "disruption", "consolidateAfter"),
	}
}

// condemn gives Karpenter a reason to remove a workload's only node, and returns that reason and when it takes effect.
type condemn func(context.Context, *framework.Sandbox, *framework.Workload) (karpv1.DisruptionReason, time.Duration)

func makeSick(ctx context.Context, sim *framework.Sandbox, web *framework.Workload) (karpv1.DisruptionReason, time.Duration) {
	toleration := steps.MakeUnhealthy(ctx, sim, web.Machines()[0]).Toleration
	return karpv1.DisruptionReasonUnhealthy, toleration
}

func makeEmpty(ctx context.Context, sim *framework.Sandbox, web *framework.Workload) (karpv1.DisruptionReason, time.Duration) {
	steps.Vacate(ctx, sim, web)
	return karpv1.DisruptionReasonEmpty, 0
}

// misreadBudget gives a spec its body. Neither the faulty budget nor the sound one should hold back the disruption.
func misreadBudget(spec framework.Spec, condemn condemn, faulty, sound karpv1.Budget) framework.Spec {
	spec.MaxNodes, spec.Takes = 2, 3*time.Minute
	spec.Body = func(ctx SpecContext, sim *framework.Sandbox) {
		with := func(budget karpv1.Budget) nodepool.Option {
			return nodepool.Budgets(karpv1.Budget{Nodes: "100%"}, budget)
		}
		pool := sim.NodePool(ctx, nodepool.RemoveEmpty(0))
		web, nodes := steps.Fill(ctx, sim, pool, 1)
		admitted := admits(ctx, sim, sim.DraftNodePool(ctx, with(faulty)))
		if admitted {
			pool.Edit(ctx, with(faulty))
		}

		reason, delay := condemn(ctx, sim, web)
		sim.ExpectFixed(func(g Gomega) {
			g.Eventually(ctx, func() bool {
				valid := pool.Get().DeepCopy().StatusConditions().IsTrue(karpv1.ConditionTypeValidationSucceeded)
				return !admitted || !valid || nodes[0].Disrupted().Happened()
			}).Within(delay+timing.SeveralLoops).Should(BeTrue(), "The budget was admitted and the pool is valid, yet the %s node stays.", reason)
		})

		By("correcting the budget")
		pool.Edit(ctx, with(sound))
		sim.AwaitGone(ctx, delay+timing.SeveralLoops+sim.Timeouts.Provision+sim.Timeouts.Terminate, nodes[0])
		Expect(sim.History).To(HaveDisruptedOnly(reason, nodes[0]))
	}
	return spec
}

var emptyReasons = framework.Spec{
	ID:       "known-empty-reasons-voids-budget",
	Name:     "refuses a budget with an empty list of reasons, or applies it like one with no list",
	MaxNodes: 1, Takes: 3 * time.Minute,
	KnownBug: &framework.KnownBug{
		Problem: "A budget with an empty list of reasons applies to nothing, while one without the list applies to everything.",
		Cause:   "pkg/apis/v1/nodepool.go: GetAllowedDisruptionsByReason tests the list for nil and not for length, and the CRD admits an empty list",
	},
	Breaks: map[string]string{"within-budgets": "the bug removes a node under a budget of 0"},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.RemoveEmpty(0), nodepool.Budget("0"))
		web, nodes := steps.Fill(ctx, sim, pool, 1)

		By("emptying the node under a budget with no list")
		steps.Vacate(ctx, sim, web)
		sim.Never(ctx, timing.SeveralLoops, nodes[0].Touched)

		By("adding an empty list")
		listNothing := func(pool *unstructured.Unstructured) {
			budgets := []any{map[string]any{"nodes": "0", "reasons": []any{}}}
			Expect(unstructured.SetNestedSlice(pool.Object, budgets, "spec", "disruption", "budgets")).To(Succeed())
		}
		draft := untyped(sim.DraftNodePool(ctx))
		if listNothing(draft); admits(ctx, sim, draft) {
			framework.Edit(ctx, sim, untyped(pool.Get()), listNothing)
		}
		sim.ExpectFixed(func(g Gomega) {
			g.Consistently(ctx, nodes[0].Touched).Within(timing.SeveralLoops).ShouldNot(Happen())
		})

		if !nodes[0].Touched().Happened() { // raised just after the choice, the budget would excuse it
			pool.Edit(ctx, nodepool.Budget("1"))
		}
		sim.AwaitGone(ctx, timing.SeveralLoops+sim.Timeouts.Terminate, nodes[0])
		Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonEmpty, nodes[0]))
	},
}

// hugeDuration stores nothing, since such a pool would break every typed client that lists NodePools.
func hugeDuration(variant string, field ...string) framework.Spec {
	return framework.Spec{
		ID: "known-huge-duration-is-unreadable", Variant: variant,
		Name:  fmt.Sprintf("refuses a pool whose %s is 9999999h, or can read it back", field[len(field)-1]),
		Takes: 10 * time.Second,
		KnownBug: &framework.KnownBug{
			Problem: "A duration of 9999999h is admitted, and Karpenter's NodePool type cannot decode the result.",
			Cause:   "pkg/apis/v1: the CRD's pattern admits any number of digits, and decoding the NodePool fails beyond Go's longest duration",
		},
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			submit := func(duration string) (admitted bool, unreadable error) {
				pool := untyped(sim.DraftNodePool(ctx))
				Expect(unstructured.SetNestedField(pool.Object, duration, field...)).To(Succeed())
				if !admits(ctx, sim, pool) {
					return false, nil
				}
				return true, runtime.DefaultUnstructuredConverter.FromUnstructured(pool.Object, &karpv1.NodePool{})
			}
			Expect(submit("99999h")).To(BeTrue())
			_, unreadable := submit("9999999h")
			sim.ExpectFixed(func(g Gomega) {
				g.Expect(unreadable).NotTo(HaveOccurred(), "The pool was admitted, and Karpenter's type cannot hold it.")
			})
		},
	}
}
