package cloud

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/names"
)

func (c *Cloud) subjectOf(ctx context.Context, inst *instance.Instance) (faults.Subject, error) {
	var node corev1.Node
	err := c.Client.Get(ctx, client.ObjectKey{Name: inst.Name}, &node, client.UnsafeDisableDeepCopy)
	return faults.Subject{
		Name: inst.Name, NodeClaim: inst.Spec.NodeClaim, Instance: inst.ProviderID(),
		Labels: labels.Merge(inst.Labels, node.Labels), Created: inst.Spec.LaunchedAt.Time,
	}, client.IgnoreNotFound(err)
}

func (c *Cloud) claim(ctx context.Context, inst *instance.Instance, t fault.Type, relevant faults.Filter) ([]*fault.Fault, error) {
	subject, err := c.subjectOf(ctx, inst)
	if err != nil {
		return nil, err
	}
	return c.Faults.Claim(ctx, subject, t, relevant)
}

// Candidates implements faults.Actor. The victims of an Orphan fault are the instances that it will launch.
func (c *Cloud) Candidates(ctx context.Context, f *fault.Fault) ([]faults.Subject, error) {
	var subjects []faults.Subject
	if f.Spec.Type == fault.Orphan {
		for i := range max(f.Spec.Count, 1) {
			orphan := instance.Instance{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("orphan-%.8s-%d", f.UID, i)}}
			subjects = append(subjects, faults.Subject{Name: orphan.Name, Instance: orphan.ProviderID(), Everything: true})
		}
		return subjects, nil
	}
	var list instance.InstanceList
	if err := c.Client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	fatal := f.Spec.Type == fault.Vanishes || f.Spec.Type == fault.Interrupted || f.Spec.Type == fault.HostFails
	for _, inst := range list.Items {
		if fatal && inst.State() == instance.Pending {
			continue
		}
		subject, err := c.subjectOf(ctx, &inst)
		if err != nil {
			return nil, err
		}
		subjects = append(subjects, subject)
	}
	return subjects, nil
}

// Apply implements faults.Actor. The other faults need nothing done: whoever they concern looks them up.
func (c *Cloud) Apply(ctx context.Context, f *fault.Fault, name string) error {
	inst := &instance.Instance{ObjectMeta: metav1.ObjectMeta{Name: name}}
	switch f.Spec.Type {
	case fault.Vanishes:
		return c.destroy(ctx, name)
	case fault.Interrupted:
		inst, err := loop.Find[instance.Instance](ctx, c.API, name)
		if inst == nil || inst.Status.ReclaimAt != nil {
			return err
		}
		notice := cmp.Or(time.Duration(inst.Spec.NoticeSeconds)*time.Second, names.InterruptionNotice)
		inst.Status.ReclaimAt = new(metav1.NewTime(time.Now().Add(notice)))
		return c.API.Status().Update(ctx, inst)
	case fault.Orphan:
		inst.Finalizers, inst.Spec.LaunchedAt = []string{instance.Finalizer}, metav1.NowMicro()
		if selector := f.Spec.Target.Selector; selector != nil {
			inst.Labels = labels.Merge(selector.MatchLabels, nil)
		}
		if pool := f.Spec.Target.NodePool; pool != "" {
			metav1.SetMetaDataLabel(&inst.ObjectMeta, karpv1.NodePoolLabelKey, pool)
		}
		return client.IgnoreAlreadyExists(c.API.Create(ctx, inst))
	default:
		return nil
	}
}

// Undo implements faults.Actor. What has vanished, or was given notice, cannot be brought back.
func (c *Cloud) Undo(ctx context.Context, f *fault.Fault, name string) error {
	if f.Spec.Type == fault.Orphan {
		return c.destroy(ctx, name)
	}
	return nil
}
