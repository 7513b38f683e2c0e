package kubelet

import (
	"context"
	"fmt"
	"strings"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/kwok/pkg/kwok/controllers"
)

// leases is KWOK's lease controller, made safe for a kubelet that stops and comes back.
//
// A lease that is released during its renewal and soon held again is in KWOK's queue twice. The queue then cannot
// remove its first entry, and no lease of any Node is renewed again. So each hold gets a key of its own there.
type leases struct {
	controller *controllers.NodeLeaseController

	mutex sync.Mutex
	keys  map[string]string
	holds int
}

func newLeases(config controllers.NodeLeaseControllerConfig) (*leases, error) {
	get, mutate := config.GetLease, config.MutateLeaseFunc
	config.GetLease = func(key string) (*coordinationv1.Lease, bool) { return get(nodeOfKey(key)) }
	config.MutateLeaseFunc = func(lease *coordinationv1.Lease) error {
		lease.Name = nodeOfKey(lease.Name)
		return mutate(lease)
	}
	controller, err := controllers.NewNodeLeaseController(config)
	return &leases{controller: controller, keys: map[string]string{}}, err
}

func nodeOfKey(key string) string {
	node, _, _ := strings.Cut(key, "/")
	return node
}

func (l *leases) Start(ctx context.Context) error { return l.controller.Start(ctx) }

// TryHold renews a Node's lease from now on.
func (l *leases) TryHold(node string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if _, held := l.keys[node]; !held {
		l.holds++
		l.keys[node] = fmt.Sprintf("%s/%d", node, l.holds)
		l.controller.TryHold(l.keys[node])
	}
}

// ReleaseHold lets a Node's lease run out.
func (l *leases) ReleaseHold(node string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.controller.ReleaseHold(l.keys[node])
	delete(l.keys, node)
}
