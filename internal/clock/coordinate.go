package clock

import (
	"context"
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
	if len(c.cores) > 0 {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer c.cores.Confine()()
	}
	for c.closing.Err() == nil {
		r, ok := c.beginRound()
		if !ok {
			c.rest()
			continue
		}
		// If nobody ran between two answers, then at one instant all were idle with no message in flight.
		if quiet, next := c.probe(r); quiet && next > time.Since(r.began)+imminent {
			c.advance(r, next)
		}
	}
}

func (c *Clock) beginRound() (round, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.maySkip() {
		return round{}, false
	}
	r := round{members: slices.Clone(c.members), began: time.Now(), changes: c.changes}
	for _, m := range r.members {
		m.askedAt = r.began
	}
	return r, true
}

// rest sleeps until the clock may skip. Nobody is to blame for the time in between.
func (c *Clock) rest() {
	_ = c.await(context.Background(), func() bool {
		for _, m := range c.members {
			m.restlessSince = time.Time{}
		}
		return c.maySkip()
	})
}

func (c *Clock) maySkip() bool {
	return c.holds == 0 && (c.following() || slices.ContainsFunc(c.skips, func(s *skip) bool { return !s.done }))
}

func (c *Clock) following() bool {
	return slices.ContainsFunc(c.members, func(m *member) bool { return m.followed })
}

// probe reports whether no member has run since it last answered, and the time to the earliest timer.
func (c *Clock) probe(r round) (quiet bool, next time.Duration) {
	for _, m := range r.members {
		m.probe()
	}
	quiet, next = true, longestSkip
	for _, m := range r.members {
		answer, err := m.awaitAnswer()
		quiet, next = quiet && err == nil && !answer.ran, min(next, answer.next)

		c.mu.Lock()
		m.askedAt = time.Time{}
		switch {
		case err != nil:
			_ = m.conn.Close()
			c.members = slices.DeleteFunc(c.members, func(other *member) bool { return other == m })
		case !answer.ran:
			m.restlessSince = time.Time{}
		case m.restlessSince.IsZero():
			m.restlessSince = time.Now()
		}
		c.mu.Unlock()
	}
	return quiet, next
}

// advance skips to the next timer, or by the step if that is longer, but not past the end of a call of Skip.
func (c *Clock) advance(r round, next time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changes != r.changes {
		return
	}
	now := c.Now()
	by := max(next, c.pace.stepAt(now))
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
