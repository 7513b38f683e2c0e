package match

import (
	"fmt"
	"time"

	"github.com/onsi/gomega/types"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// Happen matches a history.Moment that has happened.
func Happen() types.GomegaMatcher {
	return matcher[history.Moment](func(m history.Moment) (bool, string, string) {
		if !m.Happened() {
			return false, "that " + m.What, "that has not happened"
		}
		return true, "that " + m.What, "that happened at " + m.At.UTC().Format(time.TimeOnly)
	})
}

// ComeAfter matches a history.Moment that did not come before another. Both must have happened.
// It is exact for changes of one kind of object; between kinds it cannot tell apart moments within history.Skew.
func ComeAfter(earlier history.Moment) types.GomegaMatcher {
	return matcher[history.Moment](func(m history.Moment) (bool, string, string) {
		return m.Follows(earlier), fmt.Sprintf("%s after %s", m, earlier), gap(earlier, m)
	})
}

// BeDue matches a history.Moment that came a delay after a start: no sooner, and at most a margin later.
func BeDue(start history.Moment, delay, margin time.Duration) types.GomegaMatcher {
	return matcher[history.Moment](func(m history.Moment) (bool, string, string) {
		expected := fmt.Sprintf("%s between %s and %s after %s", m, delay, delay+margin, start)
		inTime := m.At.Sub(start.Earliest) >= delay && m.At.Sub(start.At) <= delay+margin
		return m.Happened() && start.Happened() && inTime, expected, gap(start, m)
	})
}

func gap(from, to history.Moment) string {
	switch elapsed := to.At.Sub(from.At).Round(100 * time.Millisecond); {
	case !from.Happened() || !to.Happened():
		return "they have not both happened"
	case to.At.Before(from.At):
		return fmt.Sprintf("it came %s before", -elapsed)
	default:
		return fmt.Sprintf("it came %s after", elapsed)
	}
}
