package nodeclaim

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
)

var overriddenOfferings = framework.Spec{
	ID:    "nodeclaim-26",
	Name:  "goes by the capacity and overhead of each offering where they differ from its instance type's",
	Needs: []provider.Capability{provider.OfferingOverrides, provider.NamedSizes, provider.ThreeZones},
	Since: "v1.15.0", MaxNodes: 7, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		const widget, hugePages = "sawhorse.test/widget", "hugepages-2Mi"
		small, medium, zones := sim.Provider.Sizes.Small, sim.Provider.Sizes.Medium, sim.Provider.Zones
		class := sim.NewNodeClass(ctx, func(class *unstructured.Unstructured) {
			sim.Provider.Details.OverrideOfferings(class,
				provider.OfferingOverride{InstanceType: small, Zone: zones[0], Overhead: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
				provider.OfferingOverride{InstanceType: small, Zone: zones[1], Capacity: corev1.ResourceList{widget: resource.MustParse("2")}},
				provider.OfferingOverride{InstanceType: small, Zone: zones[2], Capacity: corev1.ResourceList{
					widget: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("2Gi"), hugePages: resource.MustParse("1Gi"),
				}},
			)
		})
		in := func(zone int) workload.Option { return workload.Select(corev1.LabelTopologyZone, zones[zone]) }
		deploy := func(options ...workload.Option) *framework.Workload {
			return sim.Deploy(ctx, sim.NodePool(ctx, nodepool.Class(class), nodepool.Sizes(small, medium)), options...)
		}
		refused := []*framework.Workload{deploy(workload.Request(widget, "1"), in(0)), deploy(workload.Request(widget, "2"), in(2))}
		for _, c := range []struct {
			what  string
			pods  *framework.Workload
			sizes []string
			zone  string
		}{
			{"what the overhead leaves", deploy(workload.CPU("1"), in(0)), []string{small, medium}, zones[0]},
			{"more than that", deploy(workload.CPU("1001m"), in(0)), []string{medium}, zones[0]},
			{"as much in another zone", deploy(workload.CPU("1001m"), in(1)), []string{small, medium}, zones[1]},
			{"an added resource", deploy(workload.Request(widget, "2")), []string{small}, zones[1]},
			{"less of it in another zone", deploy(workload.Request(widget, "1"), in(2)), []string{small}, zones[2]},
			{"the memory that huge pages leave", deploy(workload.Request(corev1.ResourceMemory, "900Mi"), in(2)), []string{small, medium}, zones[2]},
			{"more than they leave", deploy(workload.Request(corev1.ResourceMemory, "1025Mi"), in(2)), []string{medium}, zones[2]},
		} {
			machine := c.pods.AwaitReady(ctx)[0]
			Expect(placement.Requirement(machine, corev1.LabelInstanceTypeStable).Values).To(ConsistOf(c.sizes), "the sizes for a pod that asks for %s", c.what)
			Expect(machine.Node().Labels).To(HaveKeyWithValue(corev1.LabelTopologyZone, c.zone), "the node for a pod that asks for %s", c.what)
		}
		for _, pods := range refused {
			placement.AwaitRefusal(ctx, sim, pods, widget)
		}
		Expect(sim.History.Machines()).To(HaveLen(7))
	},
}
