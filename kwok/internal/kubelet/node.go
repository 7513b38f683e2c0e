package kubelet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

// Introduce fills in the status with which a kubelet registers its Node.
func Introduce(node *corev1.Node, machine Machine) { report(node, state{Machine: machine}, time.Now()) }

// report brings a Node's status up to date, and returns how soon that will be needed again.
func report(node *corev1.Node, s state, now time.Time) time.Duration {
	status := &node.Status
	if len(status.Allocatable) == 0 {
		status.Capacity = corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("32"), corev1.ResourceMemory: resource.MustParse("256Gi"),
			corev1.ResourcePods: resource.MustParse("110"),
		}
		status.Allocatable = status.Capacity.DeepCopy()
	}
	status.Phase = corev1.NodeRunning
	status.NodeInfo.BootID = s.BootID
	return reportConditions(status, s, now)
}

func (k *Kubelets) syncNode(ctx context.Context, node *corev1.Node) (time.Duration, error) {
	s, err := k.stateOf(ctx, node)
	if err != nil || !s.alive() {
		return 0, err
	}
	before := node.DeepCopy()
	again := report(node, s, time.Now())
	if node.Status.VolumesInUse, err = k.volumesInUse(ctx, node.Name); err != nil {
		return 0, err
	}
	if equality.Semantic.DeepEqual(before.Status, node.Status) {
		return again, nil
	}
	return again, k.Client.Status().Patch(ctx, node, loop.Guarded(before))
}

// Candidates returns the Nodes whose kubelets have booted, so that a fault of theirs is never taken for a slow boot.
func (k *Kubelets) Candidates(ctx context.Context, _ *fault.Fault) ([]faults.Subject, error) {
	var nodes corev1.NodeList
	if err := k.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var subjects []faults.Subject
	for _, node := range nodes.Items {
		if node.Name == Anchor || booting(&node) {
			continue
		}
		subject := faults.Subject{
			Name: node.Name, Instance: node.Spec.ProviderID, BootID: node.Status.NodeInfo.BootID,
			Labels: node.Labels, Created: node.CreationTimestamp.Time,
		}
		for _, owner := range node.OwnerReferences {
			if owner.Kind == "NodeClaim" {
				subject.NodeClaim = owner.Name
			}
		}
		subjects = append(subjects, subject)
	}
	return subjects, nil
}

// Apply reports a Node's status at once.
func (k *Kubelets) Apply(ctx context.Context, _ *fault.Fault, name string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := loop.Find[corev1.Node](ctx, k.API, name)
		if node != nil {
			_, err = k.syncNode(ctx, node)
		}
		return client.IgnoreNotFound(err)
	})
}

// Undo is Apply, since the status follows from the faults that are still in force.
func (k *Kubelets) Undo(ctx context.Context, f *fault.Fault, name string) error {
	return k.Apply(ctx, f, name)
}
