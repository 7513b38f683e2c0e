package scheduling

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
)

func requestSpecs() []framework.Spec {
	// In each case the pod needs 2.5 CPUs at its peak, and its containers add up to 3.3 or more.
	return []framework.Spec{
		peak("before-sidecar", "in an init container that ends before its sidecar starts", "500m", setUp("2500m"), sidecar("500m")),
		peak("beside-sidecar", "in an init container that runs beside its sidecar", "800m", sidecar("1500m"), setUp("1")),
		peak("after-start", "once its sidecar and main container both run", "1500m", setUp("1"), sidecar("1")),
		peakByResource,
		extendedResource,
		podCount,
	}
}

func setUp(cpu string) corev1.Container {
	container := workload.Container("set-up", cpu)
	container.Command = []string{"/pause", "-v"} // prints its version and ends
	return container
}

func sidecar(cpu string) corev1.Container {
	container := workload.Container("sidecar", cpu)
	container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	return container
}

// launchForPeak runs a pod that needs 2.5 CPUs, and expects Karpenter to plan for that and little more.
func launchForPeak(ctx context.Context, sim *framework.Sandbox, initContainers []corev1.Container, options ...workload.Option) history.Machine {
	GinkgoHelper()
	const needed, forDaemons = 2500, 700
	pool := sim.NodePool(ctx, nodepool.Sizes(namedSizes(sim)...))
	pod := sim.Pod(ctx, pool, append(options, func(t *workload.Template) { t.Pod.Spec.InitContainers = initContainers })...)

	planned := placement.MilliCPU(pool.Nth(ctx, 1, sim.Timeouts.Provision))
	Expect(planned).To(And(BeNumerically(">=", needed), BeNumerically("<=", needed+forDaemons)), "the CPU that Karpenter planned for")
	node := placement.SoleNode(ctx, sim, pod)
	Expect(placement.Requirement(node, instanceType).Values).NotTo(ContainElement(sim.Provider.Sizes.Small))
	return node
}

func peak(variant, when, mainCPU string, initContainers ...corev1.Container) framework.Spec {
	return framework.Spec{
		ID: "scheduling-08", Variant: variant,
		Name:     "sizes a node for a pod whose requests peak " + when,
		Needs:    needsSizes,
		MaxNodes: 1, Takes: 45 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			launchForPeak(ctx, sim, initContainers, workload.CPU(mainCPU))
		},
	}
}

var peakByResource = framework.Spec{
	ID: "scheduling-08", Variant: "by-resource",
	Name:     "sizes a node for a pod that needs most CPU while it starts, and most memory afterwards",
	Needs:    needsSizes,
	MaxNodes: 1, Takes: 45 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const gibibyte = 1 << 30
		initContainers := []corev1.Container{setUp("2500m"), sidecar("500m")}
		for _, container := range initContainers {
			container.Resources.Requests[corev1.ResourceMemory] = resource.MustParse("1Gi")
		}
		node := launchForPeak(ctx, sim, initContainers, workload.CPU("500m"), workload.Request(corev1.ResourceMemory, "2Gi"))
		Expect(node.Claim().Spec.Resources.Requests.Memory().Value()).To(And(BeNumerically(">=", 3*gibibyte), BeNumerically("<", 4*gibibyte)))
	},
}

var extendedResource = framework.Spec{
	ID: "scheduling-12", Variant: "extended-resource",
	Name:     "launches an instance type that has the extended resource which a pod requests",
	Needs:    []provider.Capability{provider.NamedSizes, provider.ExtendedResource},
	MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		device := sim.Provider.Details.ExtendedResource
		pool := sim.NodePool(ctx)
		pod := sim.Pod(ctx, pool, workload.Request(device, "1"))
		placement.AwaitRefusal(ctx, sim, pod, "enough resources", string(device))

		By("allowing every instance type")
		pool.Edit(ctx, nodepool.Sizes())
		node := placement.SoleNode(ctx, sim, pod)
		Expect(node.Claim().Spec.Resources.Requests).To(HaveKey(device))
		Expect(node.Node().Status.Allocatable).To(HaveKey(device))
		Expect(placement.Requirement(node, instanceType).Values).NotTo(ContainElement(sim.Provider.Sizes.Small))
	},
}

var podCount = framework.Spec{
	ID: "scheduling-12", Variant: "pod-count",
	Name:     "launches further nodes for pods beyond the number that an instance type can hold",
	Needs:    needsSizes,
	MaxNodes: 3, Takes: 90 * time.Second,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		pool := sim.NodePool(ctx)
		web := sim.Deploy(ctx, pool, workload.CPU("1m"))
		perNode := placement.SoleNode(ctx, sim, web).Node().Status.Allocatable.Pods().Value()

		By("asking for one pod more than two nodes hold")
		web.Scale(ctx, int(2*perNode+1))
		Expect(web.AwaitReady(ctx)).To(HaveLen(3))
		Expect(pool.Claims().Ever()).To(And(HaveLen(3), HaveEach(HaveField("Spec.Resources.Requests", WithTransform(
			func(requests corev1.ResourceList) int64 { return requests.Pods().Value() }, BeNumerically("<=", perNode))))))
	},
}
