// Package kubelet plays the kubelets of the Nodes that are labelled kwok.x-k8s.io/node=fake, and their faults.
// KWOK plays the pods' stages. This package tells it when, and renews the leases and reports the Nodes' status itself,
// because a condition must change exactly when a fault says so, and at no other time.
package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

// Simulated is the label of the Nodes that have a simulated kubelet.
var Simulated = labels.Set{"kwok.x-k8s.io/node": "fake"}

const podsByNode = "spec.nodeName"

// Machine is what a kubelet knows of the machine under it. The zero value runs, and has booted.
type Machine struct {
	Off     bool
	Booting bool
	// BootID is empty if the Node's own is to be kept.
	BootID string
}

// Kubelets are all the simulated kubelets of a cluster.
type Kubelets struct {
	// Client reads from a cache that holds only Simulated Nodes. API is uncached.
	Client, API client.Client
	Faults      *faults.Store
	// MachineOf answers from the Node's Instance. It is nil without the fake cloud, and then every machine runs.
	MachineOf func(context.Context, *corev1.Node) (Machine, error)
	// PodStartTime is how long a pod takes to start.
	PodStartTime time.Duration
	// Heartbeat is how often each renews its lease.
	Heartbeat time.Duration
	// RealNodes makes pressure evict pods, and lets a fault for every node reach the anchor.
	RealNodes bool

	engine *kwok
}

// Register starts the kubelets with the manager.
func (k *Kubelets) Register(ctx context.Context, mgr manager.Manager) error {
	var err error
	if k.engine, err = newKWOK(mgr.GetConfig()); err != nil {
		return fmt.Errorf("setting up KWOK: %w", err)
	}
	nodes := loop.New(mgr, "kubelet.node").For(&corev1.Node{}).
		Watches(&fault.Fault{}, faults.OnVictims(faults.Itself)).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(nodeWithVolumes))
	leases := loop.New(mgr, "kubelet.lease").For(&corev1.Node{}).WithOptions(loop.Options(leaseWorkers)).
		Watches(&fault.Fault{}, faults.OnVictims(faults.Itself))
	podsOn := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, node client.Object) []reconcile.Request {
		return k.podsOn(ctx, node.GetName())
	})
	pods := loop.New(mgr, "kubelet.pod").For(&corev1.Pod{}).
		Watches(&corev1.Node{}, podsOn, builder.WithPredicates(mattersToPods)).
		Watches(&fault.Fault{}, faults.OnVictims(k.podsOn, silencing...))
	if k.MachineOf != nil {
		nodes.Watches(&instance.Instance{}, &handler.EnqueueRequestForObject{})
		leases.Watches(&instance.Instance{}, &handler.EnqueueRequestForObject{})
		pods.Watches(&instance.Instance{}, podsOn)
	}
	if k.RealNodes {
		anchor := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request { return faults.Itself(ctx, Anchor) })
		nodes.Watches(&fault.Fault{}, anchor)
		leases.Watches(&fault.Fault{}, anchor)
		// It watches no Node, since a change of one must not hasten the next eviction.
		evictions := loop.New(mgr, "kubelet.eviction").Watches(&fault.Fault{}, faults.OnVictims(faults.Itself, lo.Keys(scarce)...))
		brake := loop.New(mgr, "kubelet.brake").Watches(&corev1.Node{}, anchor)
		if err := errors.Join(
			evictions.Complete(loop.Each(k.Client, k.relievePressure)), brake.Complete(loop.Each(k.Client, k.stopEvictions)),
		); err != nil {
			return err
		}
	}
	return errors.Join(
		mgr.Add(k.engine),
		mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, podsByNode, nodeOfPod),
		nodes.Complete(loop.Each(k.Client, k.syncNode)),
		leases.Complete(loop.Each(k.Client, k.renewLease)),
		pods.Complete(loop.Each(k.Client, k.syncPod)),
	)
}

func nodeOfPod(pod client.Object) []string { return []string{pod.(*corev1.Pod).Spec.NodeName} }

func (k *Kubelets) podsOn(ctx context.Context, node string) []reconcile.Request {
	return loop.Requests(ctx, k.Client, &corev1.PodList{}, client.MatchingFields{podsByNode: node})
}

// state is all that decides what one kubelet does.
type state struct {
	Machine
	holds    []faults.Hold
	realNode bool
}

// silencing are the faults that stop a kubelet.
var silencing = []fault.Type{fault.Silent, fault.HostFails}

func (s state) alive() bool {
	return !s.Off && !slices.ContainsFunc(s.holds, func(hold faults.Hold) bool { return slices.Contains(silencing, hold.Spec.Type) })
}

func (k *Kubelets) stateOf(ctx context.Context, node *corev1.Node) (s state, err error) {
	if k.MachineOf != nil {
		if s.Machine, err = k.MachineOf(ctx, node); err != nil {
			return s, err
		}
	}
	s.BootID = cmp.Or(s.BootID, node.Status.NodeInfo.BootID)
	if k.MachineOf == nil && s.BootID == "" { // every kubelet reports one, and another provider's Node may come without
		s.BootID = string(node.UID)
	}
	if s.realNode = k.RealNodes; s.realNode && node.Name == Anchor {
		s.holds, err = k.anchorHolds(ctx)
		return s, err
	}
	s.holds, err = k.Faults.Holding(ctx, node.Name)
	s.holds = slices.DeleteFunc(s.holds, func(hold faults.Hold) bool {
		return hold.Spec.ClearedByReboot && hold.Pick.BootID != s.BootID
	})
	return s, err
}
