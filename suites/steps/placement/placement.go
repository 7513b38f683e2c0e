// Package placement holds what specs need to steer pods to nodes, and to judge what Karpenter launched for them.
package placement

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules/requirement"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// Unheard is a value that no node has for any label. A spec that asks for it means to be refused, and so is not skipped
// where the provider's NodePool rules it out.
const Unheard = requirement.Unheard

// AwaitRefusal waits until Karpenter says that it cannot place one of the pods, in these words.
func AwaitRefusal(ctx context.Context, sim *framework.Sandbox, pods *framework.Workload, phrases ...string) history.Moment {
	GinkgoHelper()
	sim.Eventually(ctx, pods.Events).Within(timing.SeveralPasses + sim.Timeouts.React).Should(HaveEvent("FailedScheduling", phrases...))
	return pods.Events().Saying("FailedScheduling", phrases...).First("Karpenter could not place a pod of " + pods.Object.GetName())
}

// SoleNode waits for the pods to run, and expects them on the only machine that the sandbox ever had.
func SoleNode(ctx context.Context, sim *framework.Sandbox, pods *framework.Workload) history.Machine {
	GinkgoHelper()
	machines := pods.AwaitReady(ctx)
	sim.Expect(sim.History.Machines()).To(HaveLen(1), "NodeClaims ever made")
	sim.Expect(machines).To(Equal(sim.History.Machines()))
	return machines[0]
}

// Requirement is what a machine's NodeClaim asked of the cloud for a label.
func Requirement(machine history.Machine, key string) karpv1.NodeSelectorRequirementWithMinValues {
	found, _ := lo.Find(machine.Claim().Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool { return r.Key == key })
	return found
}

// ExpectPinned expects that a Node has a label because its NodeClaim left the cloud no other choice.
func ExpectPinned(machine history.Machine, key, value string) {
	GinkgoHelper()
	Expect(Requirement(machine, key)).To(And(HaveField("Operator", corev1.NodeSelectorOpIn), HaveField("Values", ConsistOf(value))),
		"what %s allows for %s", machine, key)
	Expect(machine.Node().Labels).To(HaveKeyWithValue(key, value))
}

// Values returns the value of a label on the NodeClaim of each launched machine.
func Values(machines []history.Machine, key string) []string {
	return lo.Map(machines, func(machine history.Machine, _ int) string { return machine.Claim().Labels[key] })
}

// MilliCPU is the CPU that Karpenter expected a machine to need, for its pods and daemons.
func MilliCPU(machine history.Machine) int64 {
	return machine.Claim().Spec.Resources.Requests.Cpu().MilliValue()
}
