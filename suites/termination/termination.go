// Package termination checks how Karpenter drains a node and ends its instance.
package termination

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// Specs returns the suite.
func Specs() []framework.Spec {
	return slices.Concat(
		drainSpecs(),
		deadlineSpecs(),
		emptinessSpecs(),
		lostInstanceSpecs(),
		cloudSpecs(),
		stubbornSpecs(),
	)
}

// original returns the changes of a workload's first pod, and not of those that replace it elsewhere.
func original(pods *framework.Workload) history.Changes[*corev1.Pod] {
	changes := pods.Changes()
	return changes.Named(changes[0].Object.Name)
}

// deleted is when a workload's first pod was marked for deletion.
func deleted(pods *framework.Workload) func() history.Moment {
	return func() history.Moment { return original(pods).Deleted(pods.Object.GetName() + " was told to stop") }
}

// stopped is when a workload's first pod was gone.
func stopped(pods *framework.Workload) func() history.Moment {
	return func() history.Moment { return original(pods).Gone(pods.Object.GetName() + " was gone") }
}

// drained is when Karpenter found nothing more to wait for on a node.
func drained(node history.Machine) func() history.Moment {
	return func() history.Moment { return node.Became(karpv1.ConditionTypeDrained, metav1.ConditionTrue) }
}

// shareNode waits for workloads to run, all on one node, and returns that.
func shareNode(ctx context.Context, workloads ...*framework.Workload) history.Machine {
	GinkgoHelper()
	node := workloads[0].AwaitReady(ctx)[0]
	for _, pods := range workloads {
		Expect(pods.AwaitReady(ctx)).To(ConsistOf(node))
	}
	return node
}
