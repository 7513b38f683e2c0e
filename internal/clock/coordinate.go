package clock

import (
	"cmp"
	"runtime"
	"slices"
	"time"
)

const (
	// longestSkip bounds one skip when no process has a timer.
	longestSkip = time.Hour
	// imminent is how close a timer must be to fire by itself, in real time, before the clock could move.
	imminent = 100 * time.Microsecond
)

// round is one probe of every member.
type round struct {
	members []*member
	began   time.Time
	changes int
}

func (c *Clock) coordinate() {
	if len(c.opts.Cores) > 0 {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer c.opts.Cores.Confine()()
	}
	for c.closing.Err() == nil {
		r := c.beginRound()
		// If nobody ran between two answers, then at one instant all were idle with no message in flight.
		if idle, next := c.probe(r); idle && next > time.Since(r.began)+imminent {
			c.advance(r, next)
		}
	}
}

// beginRound first sleeps until the clock may skip, or closes. Nobody counts as busy for the time in between.
func (c *Clock) beginRound() round {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.maySkip() && c.closing.Err() == nil {
		for _, m := range c.members {
			m.runningSince = time.Time{}
		}
		c.changed.Wait()
	}
	r := round{members: slices.Clone(c.members), began: time.Now(), changes: c.changes}
	for _, m := range r.members {
		m.askedAt = r.began
	}
	return r
}

func (c *Clock) maySkip() bool {
	following := slices.ContainsFunc(c.members, func(m *member) bool { return m.followed })
	return c.holds == 0 && (following || slices.ContainsFunc(c.skips, func(s *skip) bool { return !s.done }))
}

// probe reports whether no member has run since it last answered, and the time to the earliest timer.
func (c *Clock) probe(r round) (idle bool, next time.Duration) {
	for _, m := range r.members {
		m.probe()
	}
	idle, next = true, longestSkip
	for _, m := range r.members {
		ran, timer, err := m.awaitAnswer()
		idle, next = idle && err == nil && !ran, min(next, timer)

		c.mu.Lock()
		m.askedAt = time.Time{}
		switch {
		case err != nil:
			_ = m.conn.Close()
			c.members = slices.DeleteFunc(c.members, func(other *member) bool { return other == m })
		case !ran:
			m.runningSince = time.Time{}
		case m.runningSince.IsZero():
			m.runningSince = time.Now()
		}
		c.mu.Unlock()
	}
	return idle, next
}

// advance skips to the next timer, or by the step if that is longer, but not past the end of a call of Skip.
func (c *Clock) advance(r round, next time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changes != r.changes {
		return
	}
	now := c.Now()
	by := max(next, c.stepAt(now))
	for _, s := range c.skips {
		if left := s.until.Sub(now); left > 0 {
			by = min(by, left)
		} else if !s.done {
			s.done = true
			c.changed.Broadcast()
		}
	}
	if c.maySkip() {
		c.offset.add(by)
	}
}

func (c *Clock) stepAt(now time.Time) time.Duration {
	if c.opts.Progress != nil {
		if progress := c.opts.Progress(); progress != c.progress || c.progressAt.IsZero() {
			c.progress, c.progressAt = progress, now
		} else if now.Sub(c.progressAt) >= c.opts.IdleAfter {
			return c.opts.IdleStep
		}
	}
	return cmp.Or(c.opts.Step, DefaultStep)
}
