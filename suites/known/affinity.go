package known

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

var daemonAffinity = framework.Spec{
	ID:       "known-2984",
	Name:     "replaces a drifted node whose pod must run beside a DaemonSet's",
	MaxNodes: 2, Takes: 4 * time.Minute,
	KnownBug: &framework.KnownBug{
		Problem: "A pod that must run beside a DaemonSet's pod blocks the drift of its node, even with a grace period.",
		Report:  report(2984),
		Cause: "pkg/controllers/provisioning/scheduling/topologygroup.go: nextDomainAffinity counts no DaemonSet pod on a node " +
			"that is yet to be launched, and pkg/controllers/disruption/drift.go skips the candidate with no time limit",
	},
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const gracePeriod = time.Minute
		pool := sim.NodePool(ctx, nodepool.TerminationGracePeriod(gracePeriod))
		daemon := sim.DaemonSet(ctx, pool)
		_, nodes := steps.Fill(ctx, sim, pool, 1)
		daemon.AwaitReady(ctx)
		beside := sim.Deploy(ctx, pool, func(t *workload.Template) {
			t.Pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: daemon.Selector()}},
			}}
		})
		Expect(beside.AwaitReady(ctx)).To(Equal(nodes))

		pool.Drift(ctx)
		sim.Await(ctx, nodes[0].Drifted, sim.Timeouts.React)
		expectFixedBy(ctx, sim, nodes[0].Disrupted, gracePeriod+timing.SeveralLoops)
		if !nodes[0].Disrupted().Happened() {
			Eventually(ctx, nodes[0].Events).Within(timing.EventRepeat).Should(HaveEvent("DisruptionBlocked", beside.Object.GetName(), "affinity"))
		}

		By("removing that pod")
		steps.Vacate(ctx, sim, beside)
		sim.AwaitGone(ctx, sim.Timeouts.Provision+sim.Timeouts.Terminate, nodes[0])
		Expect(sim.History).To(HaveDisruptedOnly(karpv1.DisruptionReasonDrifted, nodes[0]))
	},
}
