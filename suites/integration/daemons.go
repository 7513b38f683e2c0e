package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// daemonRefresh is how often Karpenter looks at the pods of a DaemonSet, counted from its creation.
const daemonRefresh = time.Minute

func daemonSpecs() []framework.Spec {
	overHalfCPU := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(overHalf)}
	return []framework.Spec{
		limitRange("limit", corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, Default: overHalfCPU}),
		limitRange("request", corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, DefaultRequest: overHalfCPU}),
		awaitsKarpenter,
		hostPorts,
		raisedRequests,
	}
}

func limitRange(kind string, defaults corev1.LimitRangeItem) framework.Spec {
	return framework.Spec{
		ID: "integration-01", Variant: "default-" + kind,
		Name:     "ends with one node for a workload and a daemon that gets its size from a LimitRange's default " + kind,
		Needs:    []provider.Capability{provider.NamedSizes},
		MaxNodes: 2, Takes: 3 * time.Minute,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			sizes := sim.Provider.Sizes
			pool := sim.NodePool(ctx, nodepool.Sizes(sizes.Small, sizes.Medium), nodepool.Consolidate(0))
			light := sim.Deploy(ctx, pool)
			small := placement.SoleNode(ctx, sim, light)

			By("starting a daemon whose template requests nothing")
			sim.Create(ctx, &corev1.LimitRange{
				ObjectMeta: metav1.ObjectMeta{Name: "defaults"},
				Spec:       corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{defaults}},
			})
			// Admission reads LimitRanges from a cache.
			unsized := func(t *workload.Template) { t.Pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{} }
			Eventually(ctx, func() (int64, error) {
				pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: sim.Name, Name: "probe"}, Spec: workload.New("probe", unsized).Pod.Spec}
				err := sim.Client.Create(ctx, pod, client.DryRunAll)
				return requested(pod), err
			}).Should(BeEquivalentTo(overHalfMilli))
			daemon := sim.DaemonSet(ctx, pool, unsized)
			daemon.AwaitReady(ctx)
			sim.Never(ctx, daemonRefresh+sim.Timeouts.React, small.Touched)

			By("adding a pod that does not fit beside the daemon on a small node")
			heavy := sim.Deploy(ctx, pool, workload.CPU(overHalf))
			medium := pool.Nth(ctx, 2, sim.Timeouts.Provision)
			Expect(placement.MilliCPU(medium)).To(BeNumerically(">=", 2*overHalfMilli), "the CPU that Karpenter planned for")
			sim.AwaitGone(ctx, sim.Timeouts.Provision+timing.SeveralLoops+sim.Timeouts.Terminate, small)
			for _, pods := range []*framework.Workload{light, heavy} {
				Expect(pods.AwaitReady(ctx)).To(ConsistOf(medium))
			}
			Eventually(ctx, daemon.Machines).Within(sim.Timeouts.Terminate).Should(ConsistOf(medium))
			daemon.AwaitReady(ctx)
			Expect(pool.EverLaunched()).To(HaveLen(2))
		},
	}
}

func requested(pod *corev1.Pod) int64 {
	return pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
}

var awaitsKarpenter = framework.Spec{
	ID: "integration-01", Variant: "lifecycle-labels",
	Name:  "leaves room for daemons that select the labels which a node gets once it is registered and initialized",
	Needs: []provider.Capability{provider.NamedSizes},
	Since: "v1.14.0", MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx, nodepool.Sizes(sim.Provider.Sizes.Small, sim.Provider.Sizes.Medium))
		daemons := lo.Map([]string{karpv1.NodeRegisteredLabelKey, karpv1.NodeInitializedLabelKey}, func(key string, _ int) *framework.Workload {
			return sim.DaemonSet(ctx, pool, workload.CPU(overHalf), workload.Select(key, "true"))
		})
		node := placement.SoleNode(ctx, sim, sim.Deploy(ctx, pool))
		Expect(placement.MilliCPU(node)).To(BeNumerically(">", 2*overHalfMilli), "the CPU that Karpenter planned for")
		for _, daemon := range daemons {
			Expect(daemon.AwaitReady(ctx)).To(ConsistOf(node))
		}
	},
}

var hostPorts = framework.Spec{
	ID:    "integration-02",
	Name:  "launches the architecture on which no daemon will take a pod's host port",
	Needs: []provider.Capability{provider.Arm64},
	Since: "v1.15.0", MaxNodes: 2, Takes: time.Minute, Privileged: true,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const amd64, arm64 = karpv1.ArchitectureAmd64, karpv1.ArchitectureArm64
		listen := func(port int32) workload.Option {
			return func(t *workload.Template) {
				t.Pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: port, HostPort: port}}
			}
		}
		// Kubernetes' scheduler knows nothing of daemons to come, so the nodes take no other pod until those run.
		pool := sim.NodePool(ctx, nodepool.Sizes(), nodepool.Allow(corev1.LabelArchStable, amd64, arm64), nodepool.StartupTaint(steps.Warming))
		daemonOn := func(architecture string, port int32) *framework.Workload {
			return sim.DaemonSet(ctx, pool, workload.Select(corev1.LabelArchStable, architecture), workload.Tolerate(steps.Warming.Key), listen(port))
		}
		daemons := []*framework.Workload{daemonOn(amd64, 18001), daemonOn(arm64, 18002)}
		freeOn := map[string]*framework.Workload{arm64: sim.Deploy(ctx, pool, listen(18001)), amd64: sim.Deploy(ctx, pool, listen(18002))}

		for _, daemon := range daemons {
			Eventually(ctx, daemon.Pods).Within(sim.Timeouts.Provision).Should(HaveReady(1))
		}
		for _, node := range pool.Machines() {
			steps.Warm(ctx, sim, node)
		}
		for architecture, web := range freeOn {
			Expect(placement.Values(web.AwaitReady(ctx), corev1.LabelArchStable)).To(ConsistOf(architecture))
			Expect(web.Events()).NotTo(HaveEvent("FailedScheduling"))
		}
		Expect(pool.EverLaunched()).To(HaveLen(2))
	},
}

var raisedRequests = framework.Spec{
	ID:    "integration-03",
	Name:  "leaves room for a daemon's raised requests from its next look at the DaemonSet, which comes once a minute",
	Needs: []provider.Capability{provider.NamedSizes},
	Since: "v1.5.0", MaxNodes: 3, Takes: 3 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		sizes := sim.Provider.Sizes
		pool := sim.NodePool(ctx, nodepool.Sizes(sizes.Small, sizes.Medium))
		web, nodes := steps.Fill(ctx, sim, pool, 1)
		daemon := sim.DaemonSet(ctx, pool)
		created := daemon.Object.GetCreationTimestamp().Time
		daemon.AwaitReady(ctx)
		sim.Never(ctx, time.Until(created.Add(daemonRefresh+sim.Timeouts.React)), nodes[0].Touched)

		By("raising the requests just after Karpenter has seen the daemon's pod")
		framework.Edit(ctx, sim, daemon.Object.(*appsv1.DaemonSet), func(set *appsv1.DaemonSet) {
			set.Spec.Template.Spec.Containers[0].Resources = workload.Container("", overHalf).Resources
		})
		raised := sim.Await(ctx, func() history.Moment {
			return daemon.Changes().First("a daemon pod had the new size", func(pod *corev1.Pod) bool { return requested(pod) == overHalfMilli })
		}, sim.Timeouts.Terminate)

		By("launching a node half a minute later")
		sim.Never(ctx, daemonRefresh/2, nodes[0].Touched)
		web.Scale(ctx, 2)
		if early := pool.Nth(ctx, 2, sim.Timeouts.Provision); early.Created().At.Before(created.Add(2 * daemonRefresh)) {
			Expect(placement.MilliCPU(early)).To(BeNumerically("<", overHalfMilli), "the CPU that Karpenter planned for before its next look")
		}
		web.AwaitReady(ctx)

		By("launching one more than a minute later")
		sim.Never(ctx, max(time.Until(raised.At.Add(daemonRefresh+sim.Timeouts.React)), 0), nodes[0].Touched)
		heavy := sim.Deploy(ctx, pool, workload.CPU(overHalf))
		late := pool.Nth(ctx, 3, sim.Timeouts.Provision)
		Expect(placement.MilliCPU(late)).To(BeNumerically(">=", 2*overHalfMilli), "the CPU that Karpenter planned for")
		Expect(heavy.AwaitReady(ctx)).To(ConsistOf(late))
		Eventually(ctx, daemon.Pods).Within(sim.Timeouts.Provision).Should(HaveReady(3))
	},
}
