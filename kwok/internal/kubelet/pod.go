package kubelet

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

// What a pod can ask of its kubelet. The last two are what Karpenter's own suites use.
const (
	shutdownSeconds = "sawhorse.test/shutdown-seconds"
	readySeconds    = "sawhorse.test/ready-seconds"
	runSeconds      = "sawhorse.test/run-seconds"
	deleteDelay     = "pod-delete.stage.kwok.x-k8s.io/delay"
	behaviourLabel  = "kwok.x-k8s.io/stage"
)

// The reasons for which a kubelet reports a running pod's containers as not ready.
const (
	unhealthyReason = "LabelledUnhealthy"
	startingReason  = "ReadinessDelay"
)

// replay is how soon a stage is played again if nothing came of it. KWOK does not say when one fails.
const replay = 10 * time.Second

var mattersToPods = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*corev1.Node), e.ObjectNew.(*corev1.Node)
	_, was := readySince(before)
	_, is := readySince(after)
	return was != is || before.Status.NodeInfo.BootID != after.Status.NodeInfo.BootID ||
		!slices.Equal(before.Status.VolumesAttached, after.Status.VolumesAttached)
}}

func (k *Kubelets) syncPod(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	node, err := loop.Find[corev1.Node](ctx, k.Client, pod.Spec.NodeName)
	if node == nil {
		return 0, err
	}
	if s, err := k.stateOf(ctx, node); err != nil || !s.alive() {
		return 0, err
	}
	if pod.DeletionTimestamp != nil {
		return k.stop(ctx, pod)
	}
	next, due := k.nextStage(pod, node)
	if next == "" {
		return 0, nil
	}
	if wait := time.Until(due); wait > 0 {
		return wait, nil
	}
	if pod.Status.Phase == corev1.PodPending {
		if k.rejects(node, pod) {
			return k.reject(ctx, pod)
		}
		if attached, err := k.volumesAttached(ctx, pod, node); !attached {
			return 0, err
		}
	}
	k.engine.play(ctx, pod, next)
	return replay, nil
}

// nextStage returns the stage that a pod needs next, if any, and when.
func (k *Kubelets) nextStage(pod *corev1.Pod, node *corev1.Node) (stage, time.Time) {
	nodeReadyAt, nodeReady := readySince(node)
	if pod.Status.Phase == corev1.PodPending && nodeReady {
		bound := lo.Latest(pod.CreationTimestamp.Time, podCondition(pod, corev1.PodScheduled).LastTransitionTime.Time)
		return running, lo.Latest(bound, nodeReadyAt).Add(k.PodStartTime)
	}
	if pod.Status.Phase != corev1.PodRunning {
		return "", time.Time{}
	}
	if nodeReady && readinessIsStale(pod) {
		return running, time.Time{}
	}
	run, ends := seconds(pod.Annotations[runSeconds])
	end := startOf(pod).Add(run)
	if nodeReady && podCondition(pod, corev1.ContainersReady).Reason == startingReason && (!ends || readyAt(pod).Before(end)) {
		return running, readyAt(pod)
	}
	if ends && pod.Status.StartTime != nil {
		return succeeded, end
	}
	return "", time.Time{}
}

// startOf is now for a pod that is yet to start.
func startOf(pod *corev1.Pod) time.Time { return lo.FromPtrOr(pod.Status.StartTime, metav1.Now()).Time }

func readyAt(pod *corev1.Pod) time.Time {
	delay, _ := seconds(pod.Annotations[readySeconds]) // unset is zero
	return startOf(pod).Add(delay)
}

// whyUnready is empty if the pod's containers are ready.
func whyUnready(pod *corev1.Pod) string {
	switch {
	case pod.Labels[behaviourLabel] == "unhealthy":
		return unhealthyReason
	case time.Until(readyAt(pod)) > 0:
		return startingReason
	}
	return ""
}

// readinessIsStale is true when our reason has come or gone, and when the node controller marked the pod unready for
// its node's sake. A pod whose containers someone else marked unready is left so.
func readinessIsStale(pod *corev1.Pod) bool {
	containers := podCondition(pod, corev1.ContainersReady)
	if reason := whyUnready(pod); reason != "" || containers.Reason == unhealthyReason || containers.Reason == startingReason {
		return reason != containers.Reason
	}
	return containers.Status == corev1.ConditionTrue && podCondition(pod, corev1.PodReady).Status != corev1.ConditionTrue
}

// stop ends a deleted pod once it has had its time. KWOK's own deletion is by name alone, which could catch the
// successor of a StatefulSet's pod.
func (k *Kubelets) stop(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	grace := time.Duration(lo.FromPtr(pod.DeletionGracePeriodSeconds)) * time.Second
	if grace == 0 {
		return 0, nil // only finalizers hold it
	}
	if wait := time.Until(pod.DeletionTimestamp.Add(min(shutdownTime(pod), grace) - grace)); wait > 0 {
		return wait, nil
	}
	return 0, client.IgnoreNotFound(k.Client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}))
}

func shutdownTime(pod *corev1.Pod) time.Duration {
	if pod.Status.Phase != corev1.PodRunning {
		return 0
	}
	if shutdown, ok := seconds(pod.Annotations[shutdownSeconds]); ok {
		return shutdown
	}
	delay, _ := time.ParseDuration(pod.Annotations[deleteDelay]) // unset is zero
	return delay
}

func seconds(text string) (time.Duration, bool) {
	duration, err := time.ParseDuration(text + "s")
	return duration, err == nil
}

func podCondition(pod *corev1.Pod, t corev1.PodConditionType) corev1.PodCondition {
	condition, _ := lo.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == t })
	return condition
}
