package runner

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/control"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// specsPerController is how many specs share a process of Karpenter on the skipping clock. Its metrics keep the series of
// every NodePool that it has seen, and reading them after each spec would soon cost more than a restart.
const specsPerController = 20

// loop runs one spec after another on a cluster, which it replaces when a spec has spoilt it.
type loop struct {
	*run
	number, of int

	// cluster is nil when none is open. The fields below belong to it.
	cluster      cluster.Cluster
	controller   *controller
	control      *control.Server
	stopWatching func()
	// alive ends with the run, or when the cluster breaks.
	alive context.Context
	end   context.CancelFunc
	// broke is why the cluster broke, if it did.
	broke atomic.Pointer[error]
	// troubled is set once there is a failure that the cluster's logs may explain.
	troubled bool
	// keptFor is the key of the failed spec for which the cluster is kept.
	keptFor string
}

// work runs next, and then whatever the queue gives it.
func (l *loop) work(ctx context.Context, next task) {
	for more := true; more && ctx.Err() == nil && !l.results.sufficient.Load(); next, more = l.queue.take(l.number, l.runningGroup()) {
		err := l.readyFor(ctx, next)
		var result report.Spec
		if err == nil {
			l.controller.served.Add(1)
			result, err = l.attempt(l.alive, next)
		}
		if ctx.Err() == nil {
			result, err = l.survive(next, result, err)
		}
		if err != nil {
			if ctx.Err() == nil {
				l.troubled = true
				l.fail(err)
			}
			break
		}

		l.cover(ctx, next.spec.Key())
		l.troubled = l.troubled || result.State == report.Failed
		if err := l.results.add(next, result); err != nil {
			l.fail(err)
		}
		if l.Keep != nil && result.State == report.Failed {
			l.keptFor = next.spec.Key()
			return
		}
		if result.LeftOver {
			l.close()
		}
	}
	l.close()
}

func (l *loop) runningGroup() string {
	if l.cluster == nil {
		return ""
	}
	return l.controller.running()
}

// readyFor makes sure of a cluster whose controller is up with the task's settings.
func (l *loop) readyFor(ctx context.Context, t task) error {
	if l.cluster == nil {
		if err := l.open(ctx, t); err != nil {
			return fmt.Errorf("starting cluster %d: %w", l.number, err)
		}
	} else if l.controller.running() == t.group && (l.RealTime || l.controller.served.Load() < specsPerController) {
		return nil
	} else if err := l.controller.Start(ctx, t.settings); err != nil {
		return fmt.Errorf("starting the controller with the settings of %s: %w", t.spec.Key(), err)
	}
	l.cover(ctx, "")
	return nil
}

func (l *loop) open(ctx context.Context, t task) error {
	dir, err := l.artifacts.Mkdir(fmt.Sprintf("clusters/%d", l.number))
	if err != nil {
		return err
	}
	started, err := l.Start(ctx, cluster.Request{Number: l.number, Of: l.of, Run: l.id, Dir: l.artifacts.Path(dir), Settings: t.settings})
	if err != nil {
		return err
	}
	l.controller = &controller{Controller: started, complete: l.complete, group: t.group, settings: t.settings}
	if l.control, err = control.Serve(l.controller); err != nil {
		return errors.Join(err, started.Close(l.ending))
	}
	l.cluster, l.troubled = started, false
	l.alive, l.end = context.WithCancel(ctx)
	l.broke.Store(nil)
	l.watch()
	return nil
}

// watch stops the run as soon as the cluster breaks.
func (l *loop) watch() {
	broken, quit, done := l.cluster.Broken(), make(chan struct{}), make(chan struct{})
	l.stopWatching = func() { close(quit); <-done }
	go func() {
		defer close(done)
		var err error
		select {
		case err = <-broken:
		case <-quit:
			select { // one that broke at the last moment still counts
			case err = <-broken:
			default:
			}
		}
		if err != nil {
			l.breakDown(err)
		}
	}()
}

func (l *loop) breakDown(err error) {
	if l.broke.CompareAndSwap(nil, &err) && !l.survives(err) {
		l.fail(err)
	}
	l.end()
}

func (l *loop) close() {
	if l.cluster != nil {
		l.letGo("closing", l.cluster.Close)
	}
}

func (l *loop) handOver() {
	l.letGo("keeping", func(ctx context.Context) error {
		if l.broke.Load() != nil {
			return l.cluster.Close(ctx)
		}
		return l.Keep(Kept{Cluster: l.cluster, Spec: l.keptFor, Settings: l.controller.current()})
	})
}

// letGo ends the loop's use of its cluster with a last step.
func (l *loop) letGo(doing string, last func(context.Context) error) {
	l.stopWatching()
	if l.troubled || l.broke.Load() != nil {
		if err := l.bounded(l.cluster.SaveLogs); err != nil {
			l.results.say("Warning: not all the logs of cluster %d were saved: %v", l.number, err)
		}
	}
	if err := errors.Join(l.control.Close(), l.bounded(last)); err != nil {
		l.fail(fmt.Errorf("%s cluster %d: %w", doing, l.number, err))
	}
	l.end()
	l.cluster = nil
}

func (l *loop) bounded(step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(l.ending, l.closingTakes())
	defer cancel()
	return step(ctx)
}
