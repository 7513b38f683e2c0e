// Package termination checks how Karpenter drains a node and ends its instance.
package termination

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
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

// deleted is when the first of a workload's pods was marked for deletion.
func deleted(pods *framework.Workload) func() history.Moment {
	return func() history.Moment { return pods.Changes().Deleted(pods.Object.GetName() + " was told to stop") }
}

// stopped is when the last of a workload's pods was gone.
func stopped(pods *framework.Workload) func() history.Moment {
	return func() history.Moment { return pods.Changes().Gone(pods.Object.GetName() + " was gone") }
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
