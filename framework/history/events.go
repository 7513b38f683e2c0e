package history

import (
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// Events are Kubernetes events, oldest first.
type Events Changes[*corev1.Event]

// About keeps the events about objects with these names.
func (e Events) About(names ...string) Events {
	return e.where(func(event *corev1.Event) bool {
		return event.InvolvedObject.Name != "" && lo.Contains(names, event.InvolvedObject.Name)
	})
}

// FromKarpenter keeps the events that Karpenter wrote. The scheduler, for one, also says FailedScheduling.
func (e Events) FromKarpenter() Events {
	return e.where(func(event *corev1.Event) bool { return event.Source.Component == "karpenter" })
}

// Telling leaves out the events that only echo a change of condition or the removal of a finalizer. Karpenter writes
// the latter about an object with no name, if the object is gone by then.
func (e Events) Telling() Events {
	return e.where(func(event *corev1.Event) bool {
		return event.Reason != "Finalized" && !strings.HasPrefix(event.Message, "Status condition transitioned")
	})
}

// Saying keeps the events with that reason whose message contains all the phrases.
func (e Events) Saying(reason string, phrases ...string) Events {
	return e.where(func(event *corev1.Event) bool {
		return event.Reason == reason &&
			lo.EveryBy(phrases, func(phrase string) bool { return strings.Contains(event.Message, phrase) })
	})
}

// Since keeps the events from a moment on.
func (e Events) Since(moment Moment) Events { return Events(Changes[*corev1.Event](e).Since(moment)) }

// First is the moment of the first event.
func (e Events) First(what string) Moment { return Changes[*corev1.Event](e).First(what, Exists) }

func (e Events) where(test func(*corev1.Event) bool) Events {
	return lo.Filter(e, func(change Change[*corev1.Event], _ int) bool { return test(change.Object) })
}

// String lists the latest events, one to a line, and each only once.
func (e Events) String() string {
	const most = 15
	if len(e) == 0 {
		return "  no events"
	}
	lines := lo.Map(lo.Subset(Changes[*corev1.Event](e).latest(), -most, most), func(change Change[*corev1.Event], _ int) string {
		event := change.Object
		return fmt.Sprintf("  %s %s %s: %s: %s", change.At.UTC().Format("15:04:05"),
			event.InvolvedObject.Kind, event.InvolvedObject.Name, event.Reason, event.Message)
	})
	return strings.Join(lines, "\n")
}

// GomegaString keeps failure messages short.
func (e Events) GomegaString() string { return "\n" + e.String() }
