package diagnose

import (
	"cmp"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
)

// Events has the latest event of each reason about each object.
type Events map[topic]*corev1.Event

// topic tells Karpenter's events from others', since the scheduler also says FailedScheduling.
type topic struct {
	about       types.UID
	reason      string
	byKarpenter bool
}

// Add keeps a warning or an event of Karpenter's, unless it has a later one.
func (e Events) Add(event *corev1.Event) {
	key := topic{event.InvolvedObject.UID, event.Reason, event.Source.Component == "karpenter"}
	if key.byKarpenter || event.Type == corev1.EventTypeWarning {
		e[key] = latest(event, e[key])
	}
}

// latest is nil if all are.
func latest(events ...*corev1.Event) *corev1.Event {
	return lo.LatestBy(lo.Compact(events), func(event *corev1.Event) time.Time { return event.LastTimestamp.Time })
}

// quote cuts a message short, since Karpenter's have a paragraph for each pool.
func quote(event *corev1.Event) string {
	return lo.Ellipsis(cmp.Or(lo.FromPtr(event).Message, "nothing"), 900)
}

// repeatedWithin is how soon Karpenter writes an event again if it still holds: its time for dropping duplicates, and
// a few rounds of its loop.
var repeatedWithin = map[string]time.Duration{
	events.DisruptionBlocked: 2*time.Minute + 30*time.Second,
	events.Unconsolidatable:  15*time.Minute + 30*time.Second,
}

// overtaken are the words of events whose cause the objects would show if it still held, or which lasts only seconds.
var overtaken = []string{
	"annotation", "pdb", "isn't initialized", "marked for deletion", "is rebooting", "is nominated", "associated node",
	"nodepool not found", "required label", "repair requires", "consolidation disabled", "policy whenempty",
}

// said is Karpenter's latest word on a machine, unless that is known to be out of date. Only its words tell its kind.
func (v *View) said(m machine, reason string, notBefore time.Time) Cause {
	event := lo.FromPtr(latest(v.Events[topic{m.claim.UID, reason, true}], v.Events[topic{m.node.UID, reason, true}]))
	says := func(words string) bool { return strings.Contains(strings.ToLower(event.Message), words) }
	message, _, _ := strings.Cut(event.Message, ", requirements=")
	cause := Because(Other, "Karpenter said %s ago: %s", v.age(event.LastTimestamp.Time), message)
	switch {
	case says("limits"):
		cause.Kind = Limit
	case says("uninitialized"): // it waited for another node, which may be up by now
		cause.Kind = FailingReplacements
		for _, peer := range v.machines {
			if peer.is(karpv1.ConditionTypeInitialized) {
				notBefore = lo.Latest(notBefore, peer.condition(karpv1.ConditionTypeInitialized).LastTransitionTime.Time)
			}
		}
	case says("would schedule"):
		pod, _ := lo.Find(m.pods, func(pod *corev1.Pod) bool { return says(pod.Namespace + "/" + pod.Name + " ") })
		cause = v.fitsNowhere(pod, cause.Text)
	}
	return cause.when(!event.LastTimestamp.Time.Before(lo.Latest(notBefore, v.Now.Add(-repeatedWithin[reason]))) && !lo.SomeBy(overtaken, says))
}
