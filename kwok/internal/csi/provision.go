package csi

import (
	"context"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/names"
)

// The annotations by which Kubernetes talks to a provisioner.
const (
	provisioner   = "volume.kubernetes.io/storage-provisioner"
	selectedNode  = "volume.kubernetes.io/selected-node"
	provisionedBy = "pv.kubernetes.io/provisioned-by"
)

// defaultZone is where a volume goes that neither a node nor its class places.
const defaultZone = "test-zone-a"

func (d *Driver) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) (time.Duration, error) {
	if claim.Annotations[provisioner] != names.CSIDriver || claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return 0, nil
	}
	var class storagev1.StorageClass
	if err := d.Client.Get(ctx, client.ObjectKey{Name: lo.FromPtr(claim.Spec.StorageClassName)}, &class); err != nil {
		return 0, err
	}
	zone := firstAllowedZone(&class)
	if lo.FromPtr(class.VolumeBindingMode) == storagev1.VolumeBindingWaitForFirstConsumer {
		if claim.Annotations[selectedNode] == "" {
			return 0, nil
		}
		node, err := loop.Find[corev1.Node](ctx, d.Client, claim.Annotations[selectedNode])
		if err != nil {
			return 0, err
		}
		if node == nil {
			// This tells the scheduler to choose again.
			before := claim.DeepCopy()
			delete(claim.Annotations, selectedNode)
			return 0, d.Client.Patch(ctx, claim, loop.Guarded(before))
		}
		zone = node.Labels[corev1.LabelTopologyZone]
	}
	return 0, client.IgnoreAlreadyExists(d.Client.Create(ctx, newVolume(claim, &class, zone)))
}

func firstAllowedZone(class *storagev1.StorageClass) string {
	for _, term := range class.AllowedTopologies {
		for _, requirement := range term.MatchLabelExpressions {
			if requirement.Key == corev1.LabelTopologyZone && len(requirement.Values) > 0 {
				return requirement.Values[0]
			}
		}
	}
	return defaultZone
}

func newVolume(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, zone string) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	inZone := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedBy: names.CSIDriver}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: lo.FromPtr(class.ReclaimPolicy),
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: names.CSIDriver, VolumeHandle: name},
			},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{inZone}}},
			}},
		},
	}
}

// reclaim deletes a volume that the driver provisioned, once its claim is gone.
func (d *Driver) reclaim(ctx context.Context, volume *corev1.PersistentVolume) (time.Duration, error) {
	if volume.Annotations[provisionedBy] != names.CSIDriver || volume.Status.Phase != corev1.VolumeReleased ||
		volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete || volume.DeletionTimestamp != nil {
		return 0, nil
	}
	return 0, client.IgnoreNotFound(d.Client.Delete(ctx, volume))
}
