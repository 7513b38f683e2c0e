package answer

import (
	"context"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
)

// cursor has the objects of one kind as they were at a time, which only moves forward.
type cursor[T client.Object] struct {
	ahead   history.Changes[T]
	current map[types.UID]T
}

func cursorOn[T client.Object](changes history.Changes[T]) *cursor[T] {
	return &cursor[T]{ahead: changes, current: map[types.UID]T{}}
}

func (c *cursor[T]) at(now time.Time) []T {
	for ; len(c.ahead) > 0 && !c.ahead[0].At.After(now); c.ahead = c.ahead[1:] {
		if change := c.ahead[0]; change.Gone {
			delete(c.current, change.Object.GetUID())
		} else {
			c.current[change.Object.GetUID()] = change.Object
		}
	}
	return lo.Values(c.current)
}

// replay shows a history as sawhorse status would have seen the cluster.
type replay struct {
	settings provider.Settings
	nodes    *cursor[*corev1.Node]
	claims   *cursor[*karpv1.NodeClaim]
	pools    *cursor[*karpv1.NodePool]
	pods     *cursor[*corev1.Pod]
	budgets  *cursor[*policyv1.PodDisruptionBudget]
	faults   *cursor[*fault.Fault]
	events   history.Events
	// said has the latest warning, or event of Karpenter's, of each kind.
	said map[topic]*corev1.Event
}

type topic struct {
	about       types.UID
	reason      string
	byKarpenter bool
}

func newReplay(h *history.History, settings provider.Settings) *replay {
	return &replay{
		settings: settings, nodes: cursorOn(h.Nodes()), claims: cursorOn(h.NodeClaims()), pools: cursorOn(h.NodePools()),
		pods: cursorOn(h.Pods()), budgets: cursorOn(h.PDBs()), faults: cursorOn(h.Faults()), events: h.Events().Telling(), said: map[topic]*corev1.Event{},
	}
}

func (r *replay) snapshot(now time.Time) (_ *diagnose.Snapshot, err error) {
	for ; len(r.events) > 0 && !r.events[0].At.After(now); r.events = r.events[1:] {
		event := *r.events[0].Object
		event.LastTimestamp.Time = r.events[0].At // which the newer API of events leaves empty
		if byKarpenter := event.Source.Component == "karpenter"; byKarpenter || event.Type == corev1.EventTypeWarning {
			r.said[topic{event.InvolvedObject.UID, event.Reason, byKarpenter}] = &event
		}
	}
	s := &diagnose.Snapshot{
		Now: now, Settings: &r.settings, Nodes: lo.FromSlicePtr(r.nodes.at(now)), NodeClaims: lo.FromSlicePtr(r.claims.at(now)),
		NodePools: lo.FromSlicePtr(r.pools.at(now)), Pods: lo.FromSlicePtr(r.pods.at(now)), Faults: lo.FromSlicePtr(r.faults.at(now)),
	}
	for key, event := range r.said {
		kind := event.InvolvedObject.Kind
		switch ofMachine := kind == "Node" || kind == "NodeClaim"; {
		case ofMachine && now.Sub(event.LastTimestamp.Time) > 20*time.Minute:
			delete(r.said, key)
		case ofMachine:
			s.Events = append(s.Events, *event)
		}
	}
	s.PDBs, err = pdb.NewLimits(context.Background(), budgetLister{budgets: lo.FromSlicePtr(r.budgets.at(now))})
	return s, err
}

// budgetLister is as much of a client as Karpenter needs to read PodDisruptionBudgets.
type budgetLister struct {
	client.Client
	budgets []policyv1.PodDisruptionBudget
}

func (l budgetLister) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*policyv1.PodDisruptionBudgetList).Items = l.budgets
	return nil
}
