package alpha

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

var resourceClaim = framework.Spec{
	ID:    "alpha-12",
	Name:  "launches no node for a pod with a ResourceClaim and says why, while it serves another pod",
	Since: "v1.7.0", MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const device = "device"
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: device}}
		claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: device, Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: sim.Name}}}
		sim.Create(ctx, claim)

		claimed, plain := sim.NodePool(ctx), sim.NodePool(ctx)
		claimant := sim.Deploy(ctx, claimed, func(t *workload.Template) {
			t.Pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: device, ResourceClaimName: &claim.Name}}
			t.Pod.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: device}}
		})
		sim.Deploy(ctx, plain).AwaitReady(ctx)

		sim.Never(ctx, timing.PodRecheck+timing.BatchMax, steps.Created(claimed, 1))
		Expect(claimant.Events()).To(HaveEvent("FailedScheduling", "Dynamic Resource Allocation"))
	},
}
