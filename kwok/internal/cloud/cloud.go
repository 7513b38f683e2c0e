// Package cloud runs the Instances: it boots, reboots and shuts them down, and plays their faults.
package cloud

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/kubelet"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

// Cloud runs the instances.
type Cloud struct {
	// Client reads from the cache. API is uncached.
	Client, API client.Client
	Faults      *faults.Store
	// BootTime is from a launch, or a reboot, to a Ready Node. A new Node registers halfway.
	BootTime time.Duration
	// LiftAllStartupTaints also lifts those that do not ask for it by their key.
	LiftAllStartupTaints bool
}

// Register starts the cloud with the manager.
func (c *Cloud) Register(mgr manager.Manager) error {
	sameName := &handler.EnqueueRequestForObject{}
	return errors.Join(
		loop.New(mgr, "cloud.instance").For(&instance.Instance{}).Watches(&corev1.Node{}, sameName).
			Watches(&fault.Fault{}, faults.OnVictims(faults.Itself)).Complete(loop.Each(c.Client, c.sync)),
		loop.New(mgr, "cloud.node").For(&corev1.Node{}).Watches(&instance.Instance{}, sameName).
			Complete(loop.Each(c.Client, c.removeStrayNode)),
	)
}

func (c *Cloud) sync(ctx context.Context, inst *instance.Instance) (time.Duration, error) {
	if inst.DeletionTimestamp != nil {
		return c.shutDown(ctx, inst)
	}
	var untilReclaimed time.Duration
	if at := inst.Status.ReclaimAt; at != nil {
		if untilReclaimed = time.Until(at.Time); untilReclaimed <= 0 {
			return 0, c.destroy(ctx, inst.Name)
		}
	}
	proceed := c.boot
	if inst.Spec.Reboot != inst.Status.Reboot {
		proceed = c.reboot
	}
	again, err := proceed(ctx, inst)
	return loop.Sooner(again, untilReclaimed), err
}

// advance saves a new state and step, and starts the clock on them.
func (c *Cloud) advance(ctx context.Context, inst *instance.Instance, state instance.State, step instance.Step) error {
	inst.Status.State, inst.Status.Step, inst.Status.Since = state, step, new(metav1.NowMicro())
	return c.Client.Status().Update(ctx, inst)
}

// left returns what is left of a wait that began with the present state or step.
func left(inst *instance.Instance, wait time.Duration) time.Duration {
	return time.Until(inst.Status.Since.Add(wait))
}

func (c *Cloud) reboot(ctx context.Context, inst *instance.Instance) (time.Duration, error) {
	if inst.Status.State != instance.Rebooting {
		return 0, c.advance(ctx, inst, instance.Rebooting, inst.Status.Step)
	}
	if wait := left(inst, c.BootTime); wait > 0 {
		return wait, nil
	}
	holds, err := c.Faults.Holding(ctx, inst.Name, fault.RebootFails)
	if err != nil || slices.ContainsFunc(holds, func(hold faults.Hold) bool { return hold.Spec.Reboot == fault.RebootHangs }) {
		return 0, err
	}
	inst.Status.Reboot = inst.Spec.Reboot
	return 0, c.advance(ctx, inst, instance.Running, inst.Status.Step)
}

func (c *Cloud) shutDown(ctx context.Context, inst *instance.Instance) (time.Duration, error) {
	holds, err := c.Faults.Holding(ctx, inst.Name, fault.SlowShutdown)
	if err != nil {
		return 0, err
	}
	for _, hold := range holds {
		if inst.Status.State != instance.ShuttingDown {
			return 0, c.advance(ctx, inst, instance.ShuttingDown, inst.Status.Step)
		}
		if wait := left(inst, hold.Spec.Delay.Duration); wait > 0 {
			return wait, nil
		}
	}
	return 0, loop.SetFinalizer(ctx, c.Client, inst, instance.Finalizer, false)
}

// destroy removes an instance at once.
func (c *Cloud) destroy(ctx context.Context, name string) error {
	inst := &instance.Instance{ObjectMeta: metav1.ObjectMeta{Name: name}}
	err := c.API.Delete(ctx, inst)
	if err == nil {
		err = c.API.Patch(ctx, inst, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`)))
	}
	return client.IgnoreNotFound(err)
}

// removeStrayNode deletes the Node of an instance that is gone, unless Karpenter has registered it and so will.
func (c *Cloud) removeStrayNode(ctx context.Context, node *corev1.Node) (time.Duration, error) {
	name, ours := instance.NameOf(node.Spec.ProviderID)
	if !ours || registered(node) || node.DeletionTimestamp != nil {
		return 0, nil
	}
	if inst, err := loop.Find[instance.Instance](ctx, c.Client, name); inst != nil || err != nil {
		return 0, err
	}
	return 0, c.Client.Delete(ctx, node, client.Preconditions{ResourceVersion: &node.ResourceVersion})
}

func registered(node *corev1.Node) bool { return node.Labels[karpv1.NodeRegisteredLabelKey] == "true" }

// MachineOf returns the machine under a Node. That of a Node that is not this cloud's always runs.
func (c *Cloud) MachineOf(ctx context.Context, node *corev1.Node) (kubelet.Machine, error) {
	name, ours := instance.NameOf(node.Spec.ProviderID)
	if !ours {
		return kubelet.Machine{}, nil
	}
	inst, err := loop.Find[instance.Instance](ctx, c.Client, name)
	if inst == nil {
		return kubelet.Machine{Off: true}, err
	}
	return machineOf(inst), nil
}

func machineOf(inst *instance.Instance) kubelet.Machine {
	return kubelet.Machine{
		Off:     inst.State() == instance.Rebooting || inst.State() == instance.ShuttingDown,
		Booting: inst.Status.Step == "" || inst.Status.Step == instance.Registered,
		BootID:  uuid.NewSHA1(uuid.Nil, []byte(string(inst.UID)+inst.Status.Reboot)).String(),
	}
}
