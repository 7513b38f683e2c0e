package metrics

import (
	"context"
	"regexp"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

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

// podRefresh is how often Karpenter updates the series of a pod that does not change.
const podRefresh = 30 * time.Second

const undecided = "pods_provisioning_scheduling_undecided_time_seconds"

var needsStall = []provider.Capability{provider.Injects(fault.APIError)}

func pendingSpecs() []framework.Spec {
	return []framework.Spec{decidedPod, boundPod, noLongerSchedulable, unsyncedTime, unsyncedLog}
}

// stall leaves Karpenter's state unsynced, and so all pods undecided, through a NodeClaim that cannot launch.
func stall(ctx context.Context, sim *framework.Sandbox) history.Machine {
	GinkgoHelper()
	outage := sim.Inject(ctx, failingCreate)
	stuck := sim.NodeClaim(ctx)
	sim.Await(ctx, outage.Onset, sim.Timeouts.React)
	return stuck
}

// awaitSeries waits until the series of a metric for a bare pod are as given. It looks seldom, as they change seldom.
func awaitSeries(ctx context.Context, sim *framework.Sandbox, name string, pod *framework.Workload, expected OmegaMatcher) {
	GinkgoHelper()
	series := func() []float64 {
		return sim.Metric(ctx, name, labels{"namespace": sim.Name, "name": pod.Object.GetName()})
	}
	Eventually(ctx, series).Within(timing.PodRecheck+podRefresh+sim.Timeouts.React).ProbeEvery(5*time.Second).Should(expected, "the series of %s", name)
}

var counting = ConsistOf(BeNumerically(">", 0))

var decidedPod = framework.Spec{
	ID: "metrics-03", Variant: "decided",
	Name:  "drops the undecided time of a pod that is still pending once it has decided on it",
	Since: "v1.5.0", Needs: needsStall, Disruptive: true, MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		stuck := stall(ctx, sim)
		pod := sim.Pod(ctx, pool, workload.CPU("10000"))
		awaitSeries(ctx, sim, undecided, pod, counting)

		By("letting Karpenter decide that the pod fits nowhere")
		sim.Delete(ctx, stuck.Claim())
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, stuck)
		awaitSeries(ctx, sim, undecided, pod, BeEmpty())
		Expect(pod.Events()).To(HaveEvent("FailedScheduling"))
	},
}

var boundPod = framework.Spec{
	ID: "metrics-03", Variant: "bound",
	Name:  "drops the undecided time of a pod that is bound before it has decided on it",
	Since: "v1.5.0", Needs: append(slices.Clone(needsStall), provider.NamedSizes), Disruptive: true, MaxNodes: 2, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		filler, nodes := steps.Fill(ctx, sim, pool, 1, workload.CPU("1200m"))
		stall(ctx, sim)
		pod := sim.Pod(ctx, pool, workload.CPU("1200m"))
		awaitSeries(ctx, sim, undecided, pod, counting)

		By("making room on the existing node")
		steps.Vacate(ctx, sim, filler)
		Expect(pod.AwaitReady(ctx)).To(Equal(nodes))
		awaitSeries(ctx, sim, undecided, pod, BeEmpty())
		Expect(pod.Events()).To(BeEmpty())
	},
}

var noLongerSchedulable = framework.Spec{
	ID:    "metrics-04",
	Name:  "drops a pending pod's times since it was found schedulable once it no longer is",
	Since: "v1.5.0", MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		names := []string{"pods_provisioning_unbound_time_seconds", "pods_provisioning_unstarted_time_seconds"}
		pool := sim.NodePool(ctx, nodepool.StartupTaint(steps.Warming))
		pod := sim.Pod(ctx, pool)
		node := pool.Nth(ctx, 1, sim.Timeouts.Provision)
		for _, name := range names {
			awaitSeries(ctx, sim, name, pod, counting)
		}

		By("taking away the node that it waits for, and the room for another")
		pool.Edit(ctx, nodepool.Limit(corev1.ResourceCPU, "0"))
		sim.Delete(ctx, node.Claim())
		for _, name := range names {
			awaitSeries(ctx, sim, name, pod, BeEmpty())
		}
		awaitSeries(ctx, sim, "pods_unbound_time_seconds", pod, counting)
	},
}

var unsyncedTime = framework.Spec{
	ID: "metrics-05", Variant: "gauge",
	Name:  "tells for how long its state has been unsynced, and 0 once it is synced again",
	Since: "v1.5.0", Needs: needsStall, Disruptive: true, MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		seconds := func() []float64 { return sim.Metric(ctx, "cluster_state_unsynced_time_seconds", nil) }
		stuck := stall(ctx, sim)
		sim.Never(ctx, 45*time.Second, stuck.Launched)

		// The disruption loop is what notices.
		Expect(seconds()).To(ConsistOf(And(
			BeNumerically(">=", (time.Since(stuck.Created().At)-timing.DisruptionLoop-sim.Timeouts.React).Seconds()),
			BeNumerically("<=", (time.Since(stuck.Created().Earliest)+history.Skew).Seconds()),
		)))
		Expect(sim.Metric(ctx, "cluster_state_synced", nil)).To(ConsistOf(0.0))

		By("deleting the NodeClaim that cannot launch")
		sim.Delete(ctx, stuck.Claim())
		sim.AwaitGone(ctx, sim.Timeouts.Terminate, stuck)
		Eventually(ctx, seconds).Should(ConsistOf(0.0))
		Expect(sim.Metric(ctx, "cluster_state_synced", nil)).To(ConsistOf(1.0))
	},
}

var unsyncedWarning = regexp.MustCompile(`waiting on sync for extended duration.*"duration":"([^"]+)"`)

var unsyncedLog = framework.Spec{
	ID: "metrics-05", Variant: "log",
	Name:  "logs that its state is unsynced after 30 seconds, and then every 10",
	Since: "v1.5.0", Needs: append(slices.Clone(needsStall), provider.ShowsLog), Disruptive: true, MaxNodes: 1, Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const silence, pause = 30 * time.Second, 10 * time.Second
		// warnings are how long the state had been unsynced at each, by Karpenter's own account.
		warnings := func() []time.Duration {
			log, err := sim.Provider.Log(ctx)
			Expect(err).NotTo(HaveOccurred())
			return lo.Map(unsyncedWarning.FindAllStringSubmatch(log, -1), func(match []string, _ int) time.Duration {
				return lo.Must(time.ParseDuration(match[1]))
			})
		}
		earlier := len(warnings())

		sim.Never(ctx, timing.DisruptionLoop+silence+3*pause+sim.Timeouts.React, stall(ctx, sim).Launched)

		logged := warnings()[earlier:]
		Expect(len(logged)).To(BeNumerically(">=", 3), "warnings, at %v", logged)
		due, last := silence, time.Duration(0)
		for _, at := range logged {
			Expect(at-last).To(And(BeNumerically(">=", due), BeNumerically("<", due+sim.Timeouts.React/2)), "the wait for one of the warnings at %v", logged)
			due, last = pause, at
		}
	},
}
