package csi

import (
	"context"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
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

// Besides names.CSIDriver, whose disks attach to a node, there are these.
const (
	sharedProvisioner = "shared.sawhorse.test"
	localProvisioner  = "local.sawhorse.test"
)

var provisioners = []string{names.CSIDriver, sharedProvisioner, localProvisioner}

// defaultZone is where a volume goes that nothing else places.
const defaultZone = "test-zone-a"

func (d *Driver) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) (time.Duration, error) {
	if !slices.Contains(provisioners, claim.Annotations[provisioner]) || claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return 0, nil
	}
	var class storagev1.StorageClass
	if err := d.Client.Get(ctx, client.ObjectKey{Name: lo.FromPtr(claim.Spec.StorageClassName)}, &class); err != nil {
		return 0, err
	}
	place := map[string]string{corev1.LabelTopologyZone: d.zoneFor(claim.Name, &class)}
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
		place = node.Labels
	}
	return 0, client.IgnoreAlreadyExists(d.Client.Create(ctx, newVolume(claim, &class, place)))
}

// zoneFor places a volume that binds at once. Like Kubernetes' provisioner it goes by the claim's name alone, and gives
// the claims of a StatefulSet the zones in turn.
func (d *Driver) zoneFor(claim string, class *storagev1.StorageClass) string {
	var allowed []string
	for _, term := range class.AllowedTopologies {
		for _, requirement := range term.MatchLabelExpressions {
			if requirement.Key == corev1.LabelTopologyZone {
				allowed = append(allowed, requirement.Values...)
			}
		}
	}
	if len(d.Zones) == 0 {
		return lo.FirstOr(allowed, defaultZone)
	}
	zones := lo.CoalesceSliceOrEmpty(allowed, d.Zones)
	// All the claims of one pod, TEMPLATE-SET-ORDINAL, must get one zone.
	parts := strings.Split(claim, "-")
	ordinal, err := strconv.ParseUint(lo.LastOrEmpty(parts), 10, 32)
	if err == nil && len(parts) > 1 {
		claim = parts[len(parts)-2]
	}
	return zones[(uint64(crc32.ChecksumIEEE([]byte(claim)))+ordinal)%uint64(len(zones))]
}

// newVolume makes a volume for a node with these labels.
func newVolume(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, place map[string]string) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedBy: class.Provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: lo.FromPtr(class.ReclaimPolicy),
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
		},
	}
	tieTo := func(label string) {
		same := corev1.NodeSelectorRequirement{Key: label, Operator: corev1.NodeSelectorOpIn, Values: []string{place[label]}}
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{same}}},
		}}
	}
	switch class.Provisioner {
	case sharedProvisioner:
		volume.Spec.NFS = &corev1.NFSVolumeSource{Server: sharedProvisioner, Path: "/" + name}
	case localProvisioner:
		volume.Spec.Local = &corev1.LocalVolumeSource{Path: "/" + name}
		tieTo(corev1.LabelHostname)
	default:
		volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: names.CSIDriver, VolumeHandle: name}
		if class.Parameters["zonal"] != "false" {
			tieTo(corev1.LabelTopologyZone)
		}
	}
	return volume
}

// reclaim deletes a volume that the driver provisioned, once its claim is gone.
func (d *Driver) reclaim(ctx context.Context, volume *corev1.PersistentVolume) (time.Duration, error) {
	if !slices.Contains(provisioners, volume.Annotations[provisionedBy]) || volume.Status.Phase != corev1.VolumeReleased ||
		volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete || volume.DeletionTimestamp != nil {
		return 0, nil
	}
	return 0, client.IgnoreNotFound(d.Client.Delete(ctx, volume))
}
