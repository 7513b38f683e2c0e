// Package clock coordinates the skipping clock: time runs normally while any joined process has work, and jumps to
// the next timer once all are idle. docs/clock.md explains it.
//
// A process joins if internal/build/toolchain compiled it and it has Env in its environment. The process that owns the
// Clock does not join. A Clock skips only when asked to, by Follow, FollowNewcomers or Skip, and never during a Hold.
package clock

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/internal/proc"
	"github.com/karpenter-sawhorse/sawhorse/internal/proc/scratch"
)

// Variable is the environment variable that names the clock's directory to the processes that join it.
const Variable = "SAWHORSE_CLOCK"

// DefaultStep is the step of a clock whose Options name none.
const DefaultStep = 250 * time.Millisecond

// ErrClosed is the result of waiting on a clock that has been closed.
var ErrClosed = errors.New("the clock is closed")

// Options configure a Clock.
type Options struct {
	// Step is the smallest skip. A shorter sleep may stretch to it.
	Step time.Duration
	// Start is the date on which the clock begins. The zero value is now.
	Start time.Time
	// Progress, if set, returns a number that changes whenever the processes do something that others may react to.
	// It is called before each skip, while all of them are idle.
	Progress func() int64
	// IdleStep is the smallest skip once Progress has stood still for IdleAfter. Fewer steps make waiting cheaper, since
	// each wakes every periodic timer, but a chain of reactions needs short ones.
	IdleStep, IdleAfter time.Duration
	// Cores are where the processes run, if they are confined. The coordinator then runs there too.
	Cores proc.Cores
}

// Clock is the coordinator. Its methods may be called concurrently.
type Clock struct {
	opts     Options
	dir      *scratch.Dir
	offset   *offset
	listener net.Listener
	serving  sync.WaitGroup
	closing  context.Context
	close    context.CancelFunc

	mu      sync.Mutex
	changed *sync.Cond
	// changes counts joins and holds, either of which spoils the round of probes that is under way.
	changes int
	members []*member
	holds   int
	skips   []*skip
	// followAll says that each process that joins is followed.
	followAll bool
	// progress is the last value of Progress, and progressAt is when it changed.
	progress   int64
	progressAt time.Time
}

// skip is a call of Skip that has not returned.
type skip struct {
	until time.Time
	done  bool
}

// Start makes a clock in a fresh directory.
func Start(opts Options) (*Clock, error) {
	if os.Getenv(Variable) != "" {
		return nil, fmt.Errorf("a process on one skipping clock cannot keep another; unset %s", Variable)
	}
	dir, err := scratch.New()
	if err != nil {
		return nil, err
	}
	c := &Clock{opts: opts, dir: dir}
	c.changed = sync.NewCond(&c.mu)
	if c.offset, err = createOffset(dir.Path(offsetFile), opts.Start); err == nil {
		c.listener, err = net.Listen("unix", dir.Path(socketFile))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the clock: %w", err), dir.Remove())
	}
	c.closing, c.close = context.WithCancel(context.Background())
	c.serving.Go(c.accept)
	c.serving.Go(c.coordinate)
	return c, nil
}

// Env is the setting, as NAME=value, that makes a process join.
func (c *Clock) Env() string { return Variable + "=" + c.dir.Path() }

// Now is the time that the joined processes see.
func (c *Clock) Now() time.Time { return c.offset.now() }

// Skipped is how much time has been skipped so far.
func (c *Clock) Skipped() time.Duration { return c.offset.skipped() }

// Hold stops all skipping until release is called. Time still passes at its real rate.
// Hold the clock while a process starts, and while one that has not joined talks to one that has.
func (c *Clock) Hold() (release func()) {
	c.update(func() { c.holds++; c.changes++ })
	return sync.OnceFunc(func() { c.update(func() { c.holds-- }) })
}

// AwaitJoin returns once the process has joined. End ctx when the process does, or when it has had long enough.
func (c *Clock) AwaitJoin(ctx context.Context, pid int) error {
	if err := c.await(ctx, func() bool { return c.member(pid) != nil }); err != nil {
		return fmt.Errorf("it did not join the skipping clock (%w); a program joins only if it imports net and is "+
			"compiled with Sawhorse's toolchain, so let Sawhorse compile it, or run with CLOCK=real", err)
	}
	return nil
}

// Follow lets time skip for as long as a process that has joined lives, and not a moment longer.
func (c *Clock) Follow(pid int) {
	c.update(func() {
		if m := c.member(pid); m != nil {
			m.followed = true
		}
	})
}

// FollowNewcomers is Follow for every process that joins from now on.
func (c *Clock) FollowNewcomers() { c.update(func() { c.followAll = true }) }

// Skip passes d, and returns when the processes have done all that was due by then.
func (c *Clock) Skip(ctx context.Context, d time.Duration) error {
	wanted := &skip{until: c.Now().Add(d)}
	c.update(func() { c.skips = append(c.skips, wanted); c.changes++ })
	defer c.update(func() { c.skips = slices.DeleteFunc(c.skips, func(s *skip) bool { return s == wanted }) })
	return c.await(ctx, func() bool { return wanted.done })
}

// Busy returns the processes that have kept the clock from skipping for at least the last d of real time.
func (c *Clock) Busy(d time.Duration) []int {
	c.mu.Lock()
	defer c.mu.Unlock()
	var silent, running []int
	for _, m := range c.members {
		switch {
		case !m.askedAt.IsZero() && time.Since(m.askedAt) >= d && !m.hasAnswered():
			silent = append(silent, m.pid)
		case !m.runningSince.IsZero() && time.Since(m.runningSince) >= d:
			running = append(running, m.pid)
		}
	}
	if len(silent) > 0 { // the others have had no probe since, with which to clear themselves
		return silent
	}
	return running
}

// Close ends the clock. A joined process that is still running exits once it is idle.
func (c *Clock) Close() error {
	c.update(c.close)
	_ = c.listener.Close()
	c.serving.Wait()
	return c.dir.Remove()
}

func (c *Clock) member(pid int) *member {
	for _, m := range slices.Backward(c.members) {
		if m.pid == pid {
			return m
		}
	}
	return nil
}

func (c *Clock) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.changed.Broadcast()
}

// await returns once condition, which is called under the lock, holds.
func (c *Clock) await(ctx context.Context, condition func() bool) error {
	defer context.AfterFunc(ctx, func() { c.update(func() {}) })()
	c.mu.Lock()
	defer c.mu.Unlock()
	for !condition() {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case c.closing.Err() != nil:
			return ErrClosed
		}
		c.changed.Wait()
	}
	return nil
}
