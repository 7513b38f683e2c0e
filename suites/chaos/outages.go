package chaos

import (
	"context"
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
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// launchRetry is the longest pause between attempts to launch a NodeClaim.
const launchRetry = time.Minute

// outageSpecs make one method of the cloud's API fail for a while.
func outageSpecs() []framework.Spec {
	return []framework.Spec{
		unlaunched("launches", "launches", func(ctx context.Context, _ *framework.Sandbox, outage *framework.Injection, _ history.Machine) history.Moment {
			return outage.Lift(ctx)
		}),
		unlaunched("deleted", "is deleted", func(ctx context.Context, sim *framework.Sandbox, _ *framework.Injection, claim history.Machine) history.Moment {
			return sim.Delete(ctx, claim.Claim())
		}),
		listFails,
		instanceTypesFail,
	}
}

func failing(method fault.Method, target fault.Target) fault.Spec {
	return fault.Spec{Type: fault.APIError, Methods: []fault.Method{method}, Target: target}
}

// launchedBesides is when a pool made a NodeClaim besides those of these machines.
func launchedBesides(pool *framework.Pool, known ...history.Machine) func() history.Moment {
	return func() history.Moment {
		return pool.Claims().First(pool.Name+" made a new NodeClaim", func(claim *karpv1.NodeClaim) bool {
			return !slices.ContainsFunc(known, func(machine history.Machine) bool { return machine.Name == claim.Name })
		})
	}
}

func unlaunched(variant, phrase string, end func(context.Context, *framework.Sandbox, *framework.Injection, history.Machine) history.Moment) framework.Spec {
	return framework.Spec{
		ID: "chaos-06", Variant: variant,
		Name:  "pauses provisioning and disruption in all pools until a NodeClaim with no provider ID " + phrase,
		Needs: []provider.Capability{provider.Injects(fault.APIError), provider.Metrics}, Disruptive: true, Takes: 4 * time.Minute,
		// Provisioning and drift resume at once, and each may launch a node for the pending pod.
		MaxNodes: 5,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			const doomed = "sawhorse.test/doomed"
			drifting, growing := sim.NodePool(ctx), sim.NodePool(ctx)
			old := sim.Deploy(ctx, drifting).AwaitReady(ctx)[0]
			synced := func() []float64 { return sim.Metric(ctx, "cluster_state_synced", nil) }

			By("making a NodeClaim that cannot launch")
			outage := sim.Inject(ctx, failing(fault.Create, fault.Target{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{doomed: "true"}}}))
			claim := sim.NodeClaim(ctx, func(claim *karpv1.NodeClaim) { claim.Labels[doomed] = "true" })
			Eventually(ctx, synced).Within(timing.DisruptionLoop + sim.Timeouts.React).Should(ConsistOf(0.0))

			By("giving Karpenter work in other pools")
			drifting.Drift(ctx)
			web := sim.Deploy(ctx, growing)
			sim.Await(ctx, old.Drifted, sim.Timeouts.React)
			sim.Never(ctx, timing.SeveralLoops, old.Touched, launchedBesides(growing), claim.Launched)
			Expect(synced()).To(ConsistOf(0.0))

			By("ending the hold-up")
			ended := end(ctx, sim, outage, claim)
			settled := sim.AwaitDue(ctx, func() history.Moment {
				if launched := claim.Launched(); launched.Happened() {
					return launched
				}
				return claim.Gone()
			}, ended, 0, launchRetry)
			sim.AwaitDue(ctx, launchedBesides(growing), settled, 0, timing.PodRecheck+timing.BatchIdle)
			sim.AwaitDue(ctx, old.Disrupted, settled, 0, timing.DisruptionLoop)
			web.AwaitReady(ctx)
			Eventually(ctx, synced).Within(timing.DisruptionLoop + sim.Timeouts.React).Should(ConsistOf(1.0))
		},
	}
}

var listFails = framework.Spec{
	ID:   "chaos-07",
	Name: "collects no NodeClaim while the cloud cannot list instances, and then only the one that has none",
	Needs: []provider.Capability{
		provider.Injects(fault.APIError), provider.Injects(fault.NotReady), provider.Injects(fault.Vanishes), provider.LogsCalls,
	},
	Disruptive: true, MaxNodes: 3, Takes: 6 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		// Garbage collection spares a Ready node in any case, and the budget keeps repair away.
		_, nodes := steps.Fill(ctx, sim, sim.NodePool(ctx, nodepool.Budget("0")), 2, workload.StayOnUnreadyNodes())
		lost, running := nodes[0], nodes[1]
		outage := sim.Inject(ctx, failing(fault.List, fault.Target{}))
		sim.Inject(ctx, fault.Spec{Type: fault.Vanishes}, lost)
		sim.Sicken(ctx, corev1.NodeReady, corev1.ConditionFalse, running)
		silent := sim.Await(ctx, func() history.Moment { return lost.Reported(corev1.NodeReady, corev1.ConditionUnknown) }, sim.Timeouts.Provision)

		// Each pause between failed attempts is as long as all before it together.
		const timeout = 3 * timing.GarbageCollection
		listed := func(result provider.Result) func() history.Moment {
			return func() history.Moment {
				for _, call := range sim.History.Calls(fault.List) {
					if call.Result == result && call.At.After(silent.At) {
						return history.OfCall(call)
					}
				}
				return history.Moment{What: "List answered " + string(result)}
			}
		}
		sim.Await(ctx, listed(provider.Failed), timeout)
		sim.Never(ctx, sim.Timeouts.React, lost.Touched, running.Touched)

		By("ending the outage")
		outage.Lift(ctx)
		sim.AwaitDue(ctx, lost.Deleted, sim.Await(ctx, listed(provider.OK), timeout), 0, 0)
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, lost)
		Expect(sim.History).To(HaveDeletedOnly(lost))
	},
}

var instanceTypesFail = framework.Spec{
	ID:    "chaos-08",
	Name:  "neither grows nor disrupts a pool whose instance types it cannot get, and goes on with the others",
	Needs: []provider.Capability{provider.Injects(fault.APIError)}, MaxNodes: 6, Takes: 4 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		// The failing pool is the one that is tried first.
		blind, sound := sim.NodePool(ctx, nodepool.Weight(10)), sim.NodePool(ctx)
		blindWeb, soundWeb := sim.Deploy(ctx, blind, workload.OnePerNode()), sim.Deploy(ctx, sound, workload.OnePerNode())
		kept, replaced := blindWeb.AwaitReady(ctx)[0], soundWeb.AwaitReady(ctx)[0]
		outage := sim.Inject(ctx, failing(fault.GetInstanceTypes, fault.Target{NodePool: blind.Name}))
		renewal := timing.SeveralLoops + sim.Timeouts.Provision + sim.Timeouts.Terminate

		By("drifting and growing both pools")
		blind.Drift(ctx)
		blindWeb.Scale(ctx, 2)
		sound.Drift(ctx)
		soundWeb.Scale(ctx, 2)
		sim.AwaitGone(ctx, renewal, replaced)
		Expect(soundWeb.AwaitReady(ctx)).To(HaveLen(2))
		Expect(kept.Drifted()).To(Happen())
		sim.Never(ctx, 2*timing.DisruptionLoop, kept.Touched, launchedBesides(blind, kept))

		By("ending the outage")
		sim.AwaitDue(ctx, launchedBesides(blind, kept), outage.Lift(ctx), 0, timing.PodRecheck+timing.BatchIdle)
		sim.AwaitGone(ctx, renewal, kept)
		Expect(blindWeb.AwaitReady(ctx)).To(HaveLen(2))
		Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonDrifted, kept, replaced))
	},
}
