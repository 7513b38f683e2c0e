package kubelet

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/names"
)

func claimsOf(pod *corev1.Pod) []string {
	var claims []string
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil {
			claims = append(claims, pod.Name+"-"+volume.Name)
		}
	}
	return claims
}

func nodeWithVolumes(_ context.Context, object client.Object) []reconcile.Request {
	if pod := object.(*corev1.Pod); len(claimsOf(pod)) > 0 {
		return []reconcile.Request{loop.Named(pod.Spec.NodeName)}
	}
	return nil
}

// volumesOf returns a pod's volumes of the fake cloud's driver. Any other is taken to need no attaching.
// A pod is bound only after its claims are, so an error says that the cache is behind.
func (k *Kubelets) volumesOf(ctx context.Context, pod *corev1.Pod) ([]corev1.UniqueVolumeName, error) {
	var volumes []corev1.UniqueVolumeName
	for _, name := range claimsOf(pod) {
		var claim corev1.PersistentVolumeClaim
		var volume corev1.PersistentVolume
		if err := k.Client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &claim); err != nil {
			return volumes, err
		}
		if err := k.Client.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, &volume); err != nil {
			return volumes, err
		}
		if csi := volume.Spec.CSI; csi != nil && csi.Driver == names.CSIDriver {
			volumes = append(volumes, corev1.UniqueVolumeName(fmt.Sprintf("kubernetes.io/csi/%s^%s", csi.Driver, csi.VolumeHandle)))
		}
	}
	return volumes, nil
}

func (k *Kubelets) volumesAttached(ctx context.Context, pod *corev1.Pod, node *corev1.Node) (bool, error) {
	volumes, err := k.volumesOf(ctx, pod)
	for _, volume := range volumes {
		if !slices.ContainsFunc(node.Status.VolumesAttached, func(attached corev1.AttachedVolume) bool { return attached.Name == volume }) {
			return false, err
		}
	}
	return err == nil, err
}

// volumesInUse returns the volumes that Kubernetes must not detach from a node yet.
func (k *Kubelets) volumesInUse(ctx context.Context, node string) ([]corev1.UniqueVolumeName, error) {
	var pods corev1.PodList
	if err := k.Client.List(ctx, &pods, client.MatchingFields{podsByNode: node}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var inUse []corev1.UniqueVolumeName
	for _, pod := range pods.Items {
		if ended(&pod) {
			continue
		}
		// A pod with a claim that is not found has not started, and its start brings us here again.
		volumes, err := k.volumesOf(ctx, &pod)
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		inUse = append(inUse, volumes...)
	}
	slices.Sort(inUse)
	return slices.Compact(inUse), nil
}
