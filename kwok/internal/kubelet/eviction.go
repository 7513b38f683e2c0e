package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

// These are a real kubelet's defaults.
const (
	// evictionInterval is how often it looks for pressure.
	evictionInterval = 10 * time.Second
	// pressureTransitionPeriod is how long it goes on reporting pressure that has ended.
	pressureTransitionPeriod = 5 * time.Minute
	// criticalPriority is that of system-cluster-critical, from which on it evicts and rejects no pod.
	criticalPriority = 2_000_000_000
)

// scarce is the resource that a node under pressure is short of.
var scarce = map[fault.Type]corev1.ResourceName{
	fault.DiskPressure: corev1.ResourceEphemeralStorage, fault.MemoryPressure: corev1.ResourceMemory,
}

// relievePressure evicts a pod each time that the kubelet looks. No eviction is enough while the fault lasts.
func (k *Kubelets) relievePressure(ctx context.Context, node *corev1.Node) (time.Duration, error) {
	s, err := k.stateOf(ctx, node)
	pressure, pressed := lo.Find(s.holds, func(hold faults.Hold) bool { return lo.HasKey(scarce, hold.Spec.Type) })
	if err != nil || !pressed {
		return 0, err
	}
	// By the first look, the Node has the taint that keeps the pods' successors away.
	if !s.alive() || time.Since(pressure.Pick.At.Time) < evictionInterval {
		return evictionInterval, nil
	}
	var pods corev1.PodList
	if err := k.Client.List(ctx, &pods, client.MatchingFields{podsByNode: node.Name}); err != nil {
		return 0, err
	}
	resource := scarce[pressure.Spec.Type]
	if pod := firstToEvict(pods.Items, resource); pod != nil {
		err = k.evict(ctx, pod, fmt.Sprintf("The node was low on resource: %s.", resource))
	}
	return evictionInterval, err
}

// firstToEvict ranks as a kubelet does: pods that use more than they request, then by priority, then by their excess.
// No pod uses anything here, so those that request nothing count as over, and a smaller request as a larger excess.
func firstToEvict(pods []corev1.Pod, resource corev1.ResourceName) *corev1.Pod {
	candidates := slices.DeleteFunc(lo.ToSlicePtr(pods), func(pod *corev1.Pod) bool { return critical(pod) || ended(pod) })
	if len(candidates) == 0 {
		return nil
	}
	request := func(pod *corev1.Pod) int64 {
		quantity := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[resource]
		return quantity.Value()
	}
	return slices.MinFunc(candidates, func(a, b *corev1.Pod) int {
		return cmp.Or(
			cmp.Compare(min(request(a), 1), min(request(b), 1)),
			cmp.Compare(lo.FromPtr(a.Spec.Priority), lo.FromPtr(b.Spec.Priority)),
			cmp.Compare(request(a), request(b)),
			cmp.Compare(a.Name, b.Name),
		)
	})
}

func critical(pod *corev1.Pod) bool { return lo.FromPtr(pod.Spec.Priority) >= criticalPriority }

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// rejects reports whether a kubelet refuses to start a pod. Under memory pressure a real one admits every pod that
// tolerates the taint, and so every pod that the scheduler sends it.
func (k *Kubelets) rejects(node *corev1.Node, pod *corev1.Pod) bool {
	_, disk := nodeutil.GetNodeCondition(&node.Status, corev1.NodeDiskPressure)
	return k.RealNodes && !critical(pod) && lo.FromPtr(disk).Status == corev1.ConditionTrue
}

// reject takes its time, or a controller whose pods tolerate the taint would replace them without pause.
func (k *Kubelets) reject(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	if wait := time.Until(pod.CreationTimestamp.Add(evictionInterval)); wait > 0 {
		return wait, nil
	}
	return 0, k.evict(ctx, pod, "Pod was rejected: The node had condition: [DiskPressure].")
}

// evict fails a pod at once, whatever its PDB, grace period and annotations. The object stays.
func (k *Kubelets) evict(ctx context.Context, pod *corev1.Pod, message string) error {
	before, status, now := pod.DeepCopy(), &pod.Status, metav1.Now()
	status.Phase, status.Reason, status.Message = corev1.PodFailed, "Evicted", message
	status.Conditions = lo.UniqBy(append([]corev1.PodCondition{
		{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonTerminationByKubelet, Message: message, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "PodFailed", LastTransitionTime: now},
		{Type: corev1.ContainersReady, Status: corev1.ConditionFalse, Reason: "PodFailed", LastTransitionTime: now},
	}, status.Conditions...), func(c corev1.PodCondition) corev1.PodConditionType { return c.Type })
	for _, container := range append(lo.ToSlicePtr(status.InitContainerStatuses), lo.ToSlicePtr(status.ContainerStatuses)...) {
		if running := container.State.Running; running != nil {
			killed := &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "Error", StartedAt: running.StartedAt, FinishedAt: now}
			container.Ready, container.Started, container.State = false, new(false), corev1.ContainerState{Terminated: killed}
		}
	}
	return k.Client.Status().Patch(ctx, pod, loop.Guarded(before))
}
