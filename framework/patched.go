package framework

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// kubeletConditions are what the faults of those types make a kubelet report.
var kubeletConditions = map[fault.Type]fault.Condition{
	fault.NotReady:       {Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletNotReady"},
	fault.DiskPressure:   {Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue, Reason: "KubeletHasDiskPressure"},
	fault.MemoryPressure: {Type: corev1.NodeMemoryPressure, Status: corev1.ConditionTrue, Reason: "KubeletHasInsufficientMemory"},
}

// patchedFault is a condition that the sandbox writes to Nodes itself, since the cluster acts on no such Fault.
// It is written once. Writing it again, after a kubelet has undone it, would restart its toleration.
type patchedFault struct {
	sandbox *Sandbox
	// fault exists only in the history.
	fault     *fault.Fault
	condition corev1.NodeCondition
	// before has each Node on which it is in force, as that was.
	before map[history.Machine]*corev1.Node
}

func (s *Sandbox) patchFault(ctx context.Context, f *fault.Fault, machines []history.Machine) *patchedFault {
	if len(machines) == 0 || f.Spec.Count != 0 || f.Spec.Percent != 0 || f.Spec.Duration.Duration != 0 {
		s.skip(fmt.Sprintf("without Fault objects, %s can only be set on given machines, with no count, percent or duration", f.Spec.Type))
	}
	wanted := lo.ValueOr(kubeletConditions, f.Spec.Type, f.Spec.Condition)
	p := &patchedFault{sandbox: s, fault: f, before: map[history.Machine]*corev1.Node{}, condition: corev1.NodeCondition{
		Type: wanted.Type, Status: wanted.Status, Reason: cmp.Or(wanted.Reason, "InjectedBySawhorse"), Message: "Set by the Sawhorse fault " + f.Name,
	}}
	f.UID, f.Labels, f.CreationTimestamp, f.Status.Phase = types.UID(f.Name), s.labels(), metav1.Now(), fault.Active
	for _, machine := range machines {
		before, err := p.write(ctx, machine, &p.condition)
		s.Expect(err).NotTo(gomega.HaveOccurred(), "setting %s on %s", wanted.Type, machine)
		p.before[machine] = before
		f.Status.Hits = append(f.Status.Hits, fault.Hit{At: metav1.Now().Rfc3339Copy(), Node: before.Name, NodeClaim: machine.Name})
		f.Status.HitCount++
	}
	s.Expect(s.History.Add(time.Now(), f.DeepCopy(), false)).To(gomega.Succeed())
	s.patching.Lock()
	defer s.patching.Unlock()
	s.patched = append(s.patched, p)
	return p
}

// write sets the condition or, with nil, removes it. It returns the Node as that was.
func (p *patchedFault) write(ctx context.Context, machine history.Machine, condition *corev1.NodeCondition) (*corev1.Node, error) {
	before, err := fetchOwn(ctx, p.sandbox, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: machine.NodeName()}})
	if err != nil {
		return nil, err
	}
	node := before.DeepCopy()
	node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == p.condition.Type })
	if condition != nil {
		dated := *condition
		dated.LastTransitionTime, dated.LastHeartbeatTime = metav1.Now(), metav1.Now()
		node.Status.Conditions = append(node.Status.Conditions, dated)
	}
	return before, p.sandbox.Client.Status().Patch(ctx, node, client.StrategicMergeFrom(before))
}

// overwritten says why the fault did not hold, or nothing if it has so far. A node that is going may report anything.
func (p *patchedFault) overwritten() string {
	for machine, before := range p.before {
		set := p.set(machine)
		undone := machine.NodeChanges().Since(set).Until(p.cured(machine)).Until(machine.Deleted()).First("", func(node *corev1.Node) bool {
			return history.Staying(node) && history.NodeCondition(node, p.condition.Type).Status != p.condition.Status
		})
		if undone.Happened() {
			return fmt.Sprintf("the fault cannot hold: %s=%s was overwritten, as a real kubelet or a node's agent does\nIt lasted %s on %s",
				p.condition.Type, p.condition.Status, undone.At.Sub(set.At).Round(time.Second), before.Name)
		}
	}
	return ""
}

func (p *patchedFault) set(machine history.Machine) history.Moment {
	return machine.NodeChanges().First("the condition was set", func(node *corev1.Node) bool {
		return history.NodeCondition(node, p.condition.Type).Message == p.condition.Message
	})
}

func (p *patchedFault) cured(machine history.Machine) history.Moment {
	return machine.NodeChanges().Since(p.set(machine)).First("a reboot cured it", func(node *corev1.Node) bool {
		return p.fault.Spec.ClearedByReboot && node.Status.NodeInfo.BootID != p.before[machine].Status.NodeInfo.BootID
	})
}

func (p *patchedFault) lift(ctx context.Context) error {
	p.sandbox.patching.Lock()
	defer p.sandbox.patching.Unlock()
	if err := p.undo(ctx, func(history.Machine) bool { return true }); err != nil {
		return err
	}
	return p.sandbox.History.Add(time.Now(), p.fault.DeepCopy(), true)
}

func (p *patchedFault) undo(ctx context.Context, on func(history.Machine) bool) error {
	for machine, before := range p.before {
		if !on(machine) {
			continue
		}
		if _, err := p.write(ctx, machine, lo.EmptyableToPtr(history.NodeCondition(before, p.condition.Type))); client.IgnoreNotFound(err) != nil {
			return err
		}
		delete(p.before, machine)
	}
	return nil
}
