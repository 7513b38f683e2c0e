package framework

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/internal/describe"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
)

// stage is an object's place in the order of clean-up. Each could hold up the next for ever.
type stage int

const (
	faults stage = iota
	workloads
	capacity
	remainder
)

func stageOf(object client.Object) stage {
	switch object.(type) {
	case *fault.Fault, *admissionv1.ValidatingAdmissionPolicy, *admissionv1.ValidatingAdmissionPolicyBinding:
		return faults
	case *karpv1.NodePool, *karpv1.NodeClaim, *corev1.Node:
		return capacity
	}
	if object.GetNamespace() != "" {
		return workloads
	}
	return remainder
}

// cleanUp deletes in the foreground what the sandbox made, and proves that it is gone.
// A stage that is stuck does not keep the later ones from being deleted.
func (s *Sandbox) cleanUp(ctx context.Context) error {
	s.History.AddMark(history.Mark{At: time.Now(), Kind: history.CleanUp})
	deadline := time.Now().Add(s.Timeouts.CleanUp)
	made := lo.GroupBy(s.made, stageOf)

	problems := []error{s.deleteAll(ctx, made[faults])}
	awaitNone(ctx, deadline, func() []string { return s.remaining(ctx, made[faults]) })
	if s.controllerDown {
		problems = append(problems, s.startController(ctx))
	}

	// A pod on a dead node goes only with that node, so workloads and capacity are awaited together.
	problems = append(problems, s.deleteAll(ctx, slices.Concat(made[workloads], made[capacity])))
	awaitNone(ctx, deadline, func() []string { return s.releasePods(ctx) })
	awaitNone(ctx, deadline, s.remainingMachines)

	problems = append(problems, s.deleteAll(ctx, made[remainder]))
	awaitNone(ctx, deadline, func() []string { return s.remaining(ctx, made[remainder]) })

	stuck := awaitNone(ctx, deadline, func() []string {
		return slices.Concat(s.remaining(ctx, s.made), s.remainingMachines(), s.releasePods(ctx), s.remainingInstances(ctx))
	})
	if len(stuck) > 0 {
		problems = append(problems, fmt.Errorf("still there after %s:\n  %s", s.Timeouts.CleanUp, strings.Join(lo.Uniq(stuck), "\n  ")))
	}
	return errors.Join(problems...)
}

// deleteAll deletes each object once. A second foreground deletion would put its finalizer back,
// and the conflicts would starve Karpenter's own writes.
func (s *Sandbox) deleteAll(ctx context.Context, objects []client.Object) error {
	var problems []error
	for _, object := range objects {
		current, err := fetchOwn(ctx, s, object)
		if err == nil && history.Staying(current) {
			s.mark(history.Deleted, current)
			err = s.Client.Delete(ctx, current, client.PropagationPolicy(metav1.DeletePropagationForeground), client.Preconditions{UID: new(current.GetUID())})
		}
		if err != nil && !absent(err) {
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

// absent reports whether an error says that the sandbox has no such object.
func absent(err error) bool {
	return apierrors.IsNotFound(err) || errors.Is(err, errForeign)
}

// awaitNone returns what is left at the deadline.
func awaitNone(ctx context.Context, deadline time.Time, left func() []string) (stuck []string) {
	_ = wait.PollUntilContextCancel(ctx, pollEvery, true, func(context.Context) (bool, error) { // what is left says more than its error
		stuck = left()
		return len(stuck) == 0 || time.Now().After(deadline), nil
	})
	return stuck
}

func (s *Sandbox) remaining(ctx context.Context, objects []client.Object) []string {
	return lo.FilterMap(objects, func(object client.Object, _ int) (string, bool) {
		current, err := fetchOwn(ctx, s, object)
		if err != nil {
			return fmt.Sprintf("%s: %v", s.reference(object), err), !absent(err)
		}
		return fmt.Sprintf("%s: %s", s.reference(object), cmp.Or(describe.Deletion(current), "not being deleted")), true
	})
}

func (s *Sandbox) remainingMachines() []string {
	return slices.Concat(
		describe.List(s.History.NodeClaims().Current(), describe.NodeClaim),
		describe.List(s.ownNodes().Current(), describe.Node),
	)
}

// ownNodes also finds a Node that never got the sandbox's labels, because it never registered.
func (s *Sandbox) ownNodes() history.Changes[*corev1.Node] {
	launched := s.providerIDs()
	return s.History.Nodes().Where(func(node *corev1.Node) bool { return s.owns(node) || launched[node.Spec.ProviderID] })
}

// releasePods undoes what makes the spec's pods slow to go, and returns those that remain.
func (s *Sandbox) releasePods(ctx context.Context) []string {
	pods := s.History.Pods().Current()
	var problems []string
	for _, pod := range lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return history.Deleting(pod) }) {
		var err error
		switch {
		case slices.Contains(pod.Finalizers, workload.Finalizer):
			err = patch(ctx, s, pod, func(pod *corev1.Pod) { controllerutil.RemoveFinalizer(pod, workload.Finalizer) })
		case lo.FromPtr(pod.DeletionGracePeriodSeconds) > 1:
			// A real kubelet lets a running preStop hook finish, however much the grace is cut. The node is going anyway.
			grace := client.GracePeriodSeconds(1)
			if lo.SomeBy(pod.Spec.Containers, func(c corev1.Container) bool { return c.Lifecycle != nil }) {
				grace = 0
			}
			err = s.Client.Delete(ctx, clone(pod), grace)
		}
		if client.IgnoreNotFound(err) != nil {
			problems = append(problems, err.Error())
		}
	}
	return append(problems, describe.List(pods, describe.Pod)...)
}
