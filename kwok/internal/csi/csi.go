// Package csi plays the storage drivers of disks, shared file systems and local volumes. Kubernetes' own controllers bind, attach and detach them.
package csi

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/names"
)

const (
	detachFinalizer   = "sawhorse.test/detach"
	attachmentsByNode = "spec.nodeName"
)

// Driver is the storage driver.
type Driver struct {
	Client client.Client
	Faults *faults.Store
	// Zones are those over which volumes that bind at once are spread. With none, they all go to one.
	Zones []string
}

// Register starts the driver with the manager.
func (d *Driver) Register(ctx context.Context, mgr manager.Manager) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &storagev1.VolumeAttachment{}, attachmentsByNode, func(object client.Object) []string {
		return []string{object.(*storagev1.VolumeAttachment).Spec.NodeName}
	})
	attachmentsOn := func(ctx context.Context, node string) []reconcile.Request {
		return loop.Requests(ctx, d.Client, &storagev1.VolumeAttachmentList{}, client.MatchingFields{attachmentsByNode: node})
	}
	return errors.Join(err,
		loop.New(mgr, "csi.node").For(&corev1.Node{}).Complete(loop.Each(d.Client, d.install)),
		loop.New(mgr, "csi.claim").For(&corev1.PersistentVolumeClaim{}).Complete(loop.Each(d.Client, d.provision)),
		loop.New(mgr, "csi.volume").For(&corev1.PersistentVolume{}).Complete(loop.Each(d.Client, d.reclaim)),
		loop.New(mgr, "csi.attachment").For(&storagev1.VolumeAttachment{}).
			Watches(&fault.Fault{}, faults.OnVictims(attachmentsOn, fault.StuckVolume)).
			Watches(&instance.Instance{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, inst client.Object) []reconcile.Request {
				return attachmentsOn(ctx, inst.GetName())
			})).
			Complete(loop.Each(d.Client, d.attach)),
	)
}

// install gives the Node of an instance its CSINode, which states the limit on attachments.
func (d *Driver) install(ctx context.Context, node *corev1.Node) (time.Duration, error) {
	if _, ours := instance.NameOf(node.Spec.ProviderID); !ours || node.DeletionTimestamp != nil {
		return 0, nil
	}
	if installed, err := loop.Find[storagev1.CSINode](ctx, d.Client, node.Name); installed != nil || err != nil {
		return 0, err
	}
	inst, err := loop.Find[instance.Instance](ctx, d.Client, node.Name)
	if inst == nil {
		return 0, err
	}
	return 0, client.IgnoreAlreadyExists(d.Client.Create(ctx, &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{
			Name:            node.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
		},
		Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{
			Name: names.CSIDriver, NodeID: node.Name, TopologyKeys: []string{corev1.LabelTopologyZone},
			Allocatable: &storagev1.VolumeNodeResources{Count: new(cmp.Or(inst.Spec.VolumeLimit, names.VolumeLimit))},
		}}},
	}))
}

func (d *Driver) attach(ctx context.Context, attachment *storagev1.VolumeAttachment) (time.Duration, error) {
	if attachment.Spec.Attacher != names.CSIDriver {
		return 0, nil
	}
	if attachment.DeletionTimestamp != nil {
		if stuck, err := d.stuck(ctx, attachment.Spec.NodeName); stuck || err != nil {
			return 0, err
		}
		return 0, loop.SetFinalizer(ctx, d.Client, attachment, detachFinalizer, false)
	}
	if err := loop.SetFinalizer(ctx, d.Client, attachment, detachFinalizer, true); err != nil || attachment.Status.Attached {
		return 0, err
	}
	before := attachment.DeepCopy()
	attachment.Status.Attached = true
	return 0, d.Client.Status().Patch(ctx, attachment, loop.Guarded(before))
}

// stuck reports whether a node's volumes refuse to detach. Nothing stays attached to an instance that is gone.
func (d *Driver) stuck(ctx context.Context, node string) (bool, error) {
	holds, err := d.Faults.Holding(ctx, node, fault.StuckVolume)
	if len(holds) == 0 {
		return false, err
	}
	inst, err := loop.Find[instance.Instance](ctx, d.Client, node)
	return inst != nil, err
}
