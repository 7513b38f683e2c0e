package history

import (
	"fmt"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Skew is how long before it was seen a change may have happened, by Karpenter's reckoning:
// API timestamps have whole seconds, and a watch takes a moment to deliver.
const Skew = 2 * time.Second

// Moment is when something happened, or the fact that it has not.
type Moment struct {
	// What completes "the moment when", such as "node a was tainted".
	What string
	// At is when it was seen, and zero if it has not happened. It happened no later than that, and no sooner than Earliest.
	At, Earliest time.Time

	// Moments from one watch are in an exact order.
	watch string
	order int
}

// At is a moment that was seen at that time.
func At(what string, seen time.Time) Moment {
	return Moment{What: what, At: seen, Earliest: seen.Add(-Skew)}
}

// Exactly is a moment whose time is known, such as a deadline.
func Exactly(what string, at time.Time) Moment { return Moment{What: what, At: at, Earliest: at} }

// OfCall is the moment of a provider call.
func OfCall(call provider.Call) Moment {
	return Exactly(fmt.Sprintf("%s of %s answered %s", call.Method, call.NodeClaim, call.Result), call.At)
}

// Happened reports whether it has happened.
func (m Moment) Happened() bool { return !m.At.IsZero() }

// Follows reports whether both happened, and m may have come after the other or with it.
func (m Moment) Follows(other Moment) bool {
	if !m.Happened() || !other.Happened() {
		return false
	}
	if m.watch != "" && m.watch == other.watch {
		return m.order >= other.order
	}
	return !m.At.Before(other.Earliest)
}

// reached is Follows without the benefit of the doubt.
func (m Moment) reached(other Moment) bool { return m.Follows(other) && !m.At.Before(other.At) }

// stamped narrows a moment by the API's own timestamp for it, which is what Karpenter counts from.
func (m Moment) stamped(timestamp time.Time) Moment {
	if m.Happened() && !timestamp.IsZero() && !timestamp.After(m.At) {
		m.Earliest = timestamp
	}
	return m
}

func (m Moment) String() string {
	if !m.Happened() {
		return fmt.Sprintf("%q (has not happened)", m.What)
	}
	return fmt.Sprintf("%q (at %s)", m.What, m.At.UTC().Format("15:04:05.0"))
}

// GomegaString keeps failure messages short.
func (m Moment) GomegaString() string { return m.String() }
