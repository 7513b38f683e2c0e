package embedded

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/internal/clock"
	"github.com/karpenter-sawhorse/sawhorse/internal/proc"
)

const (
	// patience is how long, in real time, a process may take to start. It is ample for a machine that is overloaded.
	patience = 3 * time.Minute
	// pollEvery is how often a starting process is asked whether it is ready.
	pollEvery = 50 * time.Millisecond
	// busyFor is how long a process must have held up the clock to be blamed.
	busyFor = 5 * time.Second
)

// child is a process of the cluster.
type child struct {
	*proc.Process
	// vital is set while its end would break the cluster.
	vital atomic.Bool
}

// spawn starts a process that Close will kill.
func (c *Cluster) spawn(spec proc.Spec, vital bool) (*child, error) {
	spec.Env = slices.DeleteFunc(slices.Clone(spec.Env), func(setting string) bool { return strings.HasPrefix(setting, clock.Variable+"=") })
	if c.clock != nil {
		spec.Env = append(spec.Env, c.clock.Env())
		// After each probe, the Go runtime's monitor would otherwise wake every few dozen microseconds.
		spec.TimerSlack = time.Millisecond
		spec.Cores = c.opts.Cores
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.alive.Err() != nil {
		return nil, context.Cause(c.alive)
	}
	started, err := proc.Start(spec)
	if err != nil {
		return nil, err
	}
	ch := &child{Process: started}
	ch.vital.Store(vital)
	c.children = append(c.children, ch)
	go c.watch(ch)
	return ch, nil
}

func (c *Cluster) watch(ch *child) {
	<-ch.Done()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.children = slices.DeleteFunc(c.children, func(other *child) bool { return other == ch })
	if ch.vital.Load() && c.alive.Err() == nil {
		err := ch.Died()
		c.end(err)
		c.broken <- err
	}
}

func (c *Cluster) running() []*child {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.children)
}

func (c *Cluster) killAll() {
	for _, ch := range slices.Backward(c.running()) {
		ch.Kill()
	}
}

// PIDs gives the ID of each running process by its name.
func (c *Cluster) PIDs() map[string]int {
	pids := map[string]int{}
	for _, ch := range c.running() {
		pids[ch.Name()] = ch.PID()
	}
	return pids
}

// Run starts a further process, such as a spec's worker, and returns once that has joined the clock. Time skips from
// then on, for as long as the process lives. Its end does not break the cluster.
func (c *Cluster) Run(ctx context.Context, spec proc.Spec) (*proc.Process, error) {
	defer c.hold()()
	ch, err := c.spawn(spec, false)
	if err != nil {
		return nil, err
	}
	if err := c.awaitJoin(ctx, ch); err != nil {
		ch.Kill()
		return nil, err
	}
	if c.clock != nil {
		c.clock.Follow(ch.PID())
	}
	return ch.Process, nil
}

func (c *Cluster) awaitJoin(ctx context.Context, ch *child) error {
	if c.clock == nil {
		return nil
	}
	ctx, stop := c.whileAlive(ctx)
	defer stop()
	joining, giveUp := context.WithTimeoutCause(ctx, time.Minute, errors.New("not within a minute"))
	defer giveUp()
	joining, ended := context.WithCancelCause(joining)
	defer ended(nil)
	go func() {
		select {
		case <-ch.Done():
			time.Sleep(time.Second) // the greeting of a process that ended at once may still be on its way
			ended(errors.New("it ended first"))
		case <-joining.Done():
		}
	}()
	err := c.clock.AwaitJoin(joining, ch.PID())
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return ch.Failure("cannot run: " + err.Error())
	}
	return nil
}

// awaitReady returns once the process is on the clock and ready returns nil.
func (c *Cluster) awaitReady(ctx context.Context, ch *child, ready func(context.Context) error) error {
	if err := c.awaitJoin(ctx, ch); err != nil {
		return err
	}
	ctx, stop := c.whileAlive(ctx)
	defer stop()
	waiting, giveUp := context.WithTimeout(ctx, patience)
	defer giveUp()
	for {
		err := ready(waiting)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pollEvery):
		case <-ch.Done():
			if c.alive.Err() != nil {
				return context.Cause(c.alive)
			}
			return ch.Died()
		case <-waiting.Done():
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return ch.Failure(fmt.Sprintf("is not ready after %s (%v)", patience, err))
		}
	}
}

// Hung says why a cluster makes no progress. It names, with the end of its log, each process that keeps the clock
// from skipping, or else a component that fails its health check. It is nil if it finds no fault.
func (c *Cluster) Hung(ctx context.Context) error {
	var busy []int
	if c.clock != nil {
		busy = c.clock.Busy(busyFor)
	}
	children := c.running()
	var faults []error
	for _, ch := range children {
		if slices.Contains(busy, ch.PID()) {
			faults = append(faults, ch.Failure("is never idle, so no time can be skipped"))
		}
	}
	if len(faults) > 0 {
		return errors.Join(faults...)
	}
	defer c.hold()()
	checks := c.healthChecks()
	for _, ch := range children { // in the order of their start, so that a cause comes before its effects
		if check, ok := checks[ch.Name()]; ok {
			checking, cancel := context.WithTimeout(ctx, busyFor)
			err := check(checking)
			cancel()
			if err != nil {
				return ch.Failure(fmt.Sprintf("fails its health check (%v)", err))
			}
		}
	}
	return nil
}
