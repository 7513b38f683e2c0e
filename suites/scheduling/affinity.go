package scheduling

import (
	"maps"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

func affinitySpecs() []framework.Spec {
	return []framework.Spec{
		sameHost,
		repelled,
		samePort,
		zoneSpread,
		impossibleTerm("unsatisfiable", "that no node can meet", "", placement.In(zone, placement.Unheard), placement.Unheard),
		impossibleTerm("restricted", "on a restricted label", "v1.7.0", placement.In("karpenter.sh/team", "blue"), "karpenter.sh/team is not allowed"),
		nextPreference,
		ignoredPreference,
		nextRequiredTerm,
	}
}

var sameHost = framework.Spec{
	ID:       "scheduling-05",
	Name:     "launches one node for replicas that must share a host, and no other for one that does not fit there",
	Needs:    needsSizes,
	MaxNodes: 1, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		web := sim.Deploy(ctx, pool, workload.Replicas(3), workload.CPU("510m"), placement.Together(corev1.LabelHostname))
		placement.SoleNode(ctx, sim, web)

		By("adding a replica")
		web.Scale(ctx, 4)
		placement.AwaitRefusal(ctx, sim, web, "pod affinity", corev1.LabelHostname)
		sim.Never(ctx, timing.SeveralPasses, steps.Created(pool, 2))
	},
}

var repelled = framework.Spec{
	ID: "scheduling-05", Variant: "repelled",
	Name:     "launches a node for a pod that has no rules of its own, but that a running pod keeps away",
	MaxNodes: 2, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool, noisy := sim.NodePool(ctx), map[string]string{"noisy": "true"}
		taken := placement.SoleNode(ctx, sim, sim.Pod(ctx, pool, func(t *workload.Template) {
			t.Pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
					{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: noisy}},
				},
			}}
		}))
		Expect(sim.Pod(ctx, pool, func(t *workload.Template) { maps.Copy(t.Pod.Labels, noisy) }).AwaitReady(ctx)).NotTo(ContainElement(taken))
	},
}

var samePort = framework.Spec{
	ID: "scheduling-05", Variant: "host-port",
	Name:     "plans a node for each pod that needs the same host port, whether the others run or are pending",
	MaxNodes: 3, Takes: 90 * time.Second, Privileged: true,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		web := sim.Deploy(ctx, pool, func(t *workload.Template) {
			t.Pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 18001, HostPort: 18001}}
		})
		placement.SoleNode(ctx, sim, web)

		By("adding two replicas")
		web.Scale(ctx, 3)
		nodes := web.AwaitReady(ctx)
		Expect(nodes).To(And(HaveLen(3), ConsistOf(pool.EverLaunched())))
		for _, node := range nodes {
			Expect(placement.MilliCPU(node)).To(Equal(placement.MilliCPU(nodes[0])), "the CPU that Karpenter planned for %s", node)
		}
	},
}

var zoneSpread = framework.Spec{
	ID:       "scheduling-06",
	Name:     "launches a node in each of three zones for three replicas that spread over zones",
	Needs:    needsZones,
	MaxNodes: 3, Takes: 45 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		zones := sim.Provider.Zones[:3]
		pool := sim.NodePool(ctx, nodepool.Allow(zone, zones...))
		nodes := sim.Deploy(ctx, pool, workload.Replicas(3), placement.Spread(zone, 1, 3)).AwaitReady(ctx)

		Expect(placement.Values(nodes, zone)).To(ConsistOf(zones))
		Expect(pool.EverLaunched()).To(Equal(nodes))
		for _, node := range nodes {
			Expect(placement.Requirement(node, zone).Values).To(HaveLen(1))
		}
	},
}

func impossibleTerm(variant, what, since string, term corev1.NodeSelectorRequirement, complaint string) framework.Spec {
	return framework.Spec{
		ID: "scheduling-13", Variant: variant,
		Name:  "launches a node despite a preferred node affinity " + what + ", but none if that is required",
		Since: since, MaxNodes: 1, Takes: 90 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			pool := sim.NodePool(ctx)
			placement.AwaitRefusal(ctx, sim, sim.Pod(ctx, pool, placement.Require(term)), complaint)
			sim.Never(ctx, timing.SeveralPasses, steps.Created(pool, 1))

			By("only preferring it")
			flexible := sim.Pod(ctx, pool, placement.Prefer(100, term))
			placement.SoleNode(ctx, sim, flexible)
			Expect(flexible.Events()).NotTo(HaveEvent("FailedScheduling"))
		},
	}
}

var nextPreference = framework.Spec{
	ID: "scheduling-13", Variant: "next-preference",
	Name:     "follows the heaviest of a pod's preferences that can be met",
	Needs:    needsZones,
	MaxNodes: 1, Takes: 45 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		zones := sim.Provider.Zones
		pod := sim.Pod(ctx, sim.NodePool(ctx), placement.Prefer(10, placement.In(zone, zones[0])),
			placement.Prefer(100, placement.In(zone, placement.Unheard)), placement.Prefer(50, placement.In(zone, zones[2])))
		placement.ExpectPinned(placement.SoleNode(ctx, sim, pod), zone, zones[2])
	},
}

var ignoredPreference = framework.Spec{
	ID: "scheduling-13", Variant: "ignored",
	Name:  "leaves the zone open despite a pod's preference under the preference policy Ignore",
	Needs: needsZones, Settings: provider.Settings{Flags: map[string]string{"preference-policy": "Ignore"}},
	Since: "v1.4.0", MaxNodes: 1, Takes: 45 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		zones := sim.Provider.Zones[:3]
		pod := sim.Pod(ctx, sim.NodePool(ctx, nodepool.Allow(zone, zones...)), placement.Prefer(100, placement.In(zone, zones[2])))
		Expect(placement.Requirement(placement.SoleNode(ctx, sim, pod), zone).Values).To(ConsistOf(zones))
	},
}

var nextRequiredTerm = framework.Spec{
	ID: "scheduling-13", Variant: "next-required-term",
	Name:     "follows the first of a pod's required terms that can be met",
	Needs:    needsZones,
	MaxNodes: 1, Takes: 45 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		zones := sim.Provider.Zones
		pod := sim.Pod(ctx, sim.NodePool(ctx), placement.Require(placement.In(zone, placement.Unheard)),
			placement.Require(placement.In(zone, zones[2])), placement.Require(placement.In(zone, zones[0])))
		placement.ExpectPinned(placement.SoleNode(ctx, sim, pod), zone, zones[2])
	},
}
