package answer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// longestQuote bounds a message of Karpenter's, which has a paragraph for each pool.
const longestQuote = 900

// scene is one moment of a replay.
type scene struct {
	*diagnose.Snapshot
	said        map[topic]*corev1.Event
	volumeZones map[string]string
}

// shortfall says why a workload lacks pods, if it does.
func (s scene) shortfall(w *workload, level report.Level, holdups []diagnose.Holdup) finding {
	version := w.latest()
	if !version.Measured() && len(w.pods) == 0 {
		return s.refusal(w)
	}
	if level.Ready >= level.Of {
		return finding{}
	}
	pods := lo.Filter(lo.ToSlicePtr(s.Pods), func(pod *corev1.Pod, _ int) bool {
		return pod.Annotations[fleet.WorkloadAnnotation] == w.Name && !history.Serving(pod) && pod.Status.Phase != corev1.PodSucceeded
	})
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	if pod, found := lo.Find(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }); found {
		return s.unscheduled(pod)
	}
	// A Deployment does not wait for the pods that it has deleted.
	if pod, found := lo.Find(pods, func(pod *corev1.Pod) bool { return history.Staying(pod) || version.Kind == "StatefulSet" }); found {
		return s.unready(pod, holdups)
	}
	if refusal := s.refusal(w); refusal.reason != "" {
		return refusal
	}
	if version.Kind == "Pod" {
		return finding{causeBarePod, "it was removed, and has no controller to make it again"}
	}
	return finding{causeOther, "its controller has made no pod for it"}
}

var replicaSetHash = regexp.MustCompile(`-[a-z0-9]+$`)

func (s scene) refusal(w *workload) finding {
	if refusal := w.latest().Refusal; refusal != "" {
		return finding{causeRefused, "the API server refuses it: " + refusal}
	}
	event := lo.LatestBy(lo.Filter(lo.Values(s.said), func(event *corev1.Event, _ int) bool {
		about := event.InvolvedObject
		return slices.Contains([]string{"FailedCreate", "BackoffLimitExceeded", "DeadlineExceeded"}, event.Reason) &&
			(fleet.NameOf(about.Kind, about.Namespace, about.Name) == w.Name ||
				about.Kind == "ReplicaSet" && fleet.NameOf("Deployment", about.Namespace, replicaSetHash.ReplaceAllString(about.Name, "")) == w.Name)
	}), func(event *corev1.Event) time.Time { return event.LastTimestamp.Time })
	if event == nil {
		return finding{}
	}
	return finding{causeRefused, "its pods are refused: " + quote(event)}
}

func (s scene) unscheduled(pod *corev1.Pod) finding {
	latest := lo.LatestBy(lo.Compact([]*corev1.Event{
		s.said[topic{pod.UID, events.FailedScheduling, true}], s.said[topic{pod.UID, events.InsufficientCapacityError, true}],
	}), func(event *corev1.Event) time.Time { return event.LastTimestamp.Time })
	found := finding{causeNoFit, "Karpenter says: " + quote(latest)}
	switch nominated := s.said[topic{pod.UID, events.Nominated, true}]; {
	case latest != nil && latest.Reason == events.InsufficientCapacityError && s.soldOut(""):
		found.cause = causeCapacity
	case nominated != nil && (latest == nil || nominated.LastTimestamp.After(latest.LastTimestamp.Time)):
		found = finding{causeReplacements, "it waits for a node; Karpenter says: " + quote(nominated)}
	case latest == nil:
		found.reason = "Karpenter has given no reason, and the scheduler says: " + quote(s.said[topic{pod.UID, events.FailedScheduling, false}])
	case strings.Contains(latest.Message, "limits"):
		return finding{causeLimit, found.reason}
	case s.soldOut(""):
		found.cause = causeCapacity
	}
	if claim, zone := s.volumeOf(pod); zone != "" && found.cause != causeReplacements && (found.cause == causeNoFit || s.soldOut(zone)) {
		found = finding{causeVolumeZone, fmt.Sprintf("the pod %s can run only in %s, where its volume %s is; %s", pod.Name, zone, claim, found.reason)}
	}
	if found.cause == causeNoFit {
		found.reason = strings.Join(append([]string{found.reason}, s.unfitPools()...), "; ")
	}
	return found
}

// findingOf looks further into a node whose pods would fit nowhere else.
func (s scene) findingOf(holdup diagnose.Holdup) finding {
	reason, _, _ := strings.Cut(holdup.Reason, ", requirements=")
	found := finding{causeIn(holdup.Reason), reason}
	if found.cause != causeNoFit {
		return found
	}
	for _, pod := range s.Pods {
		if claim, zone := s.volumeOf(&pod); zone != "" && strings.Contains(reason, pod.Namespace+"/"+pod.Name+" ") {
			return finding{causeVolumeZone, fmt.Sprintf("%s; its volume %s is in %s", reason, claim, zone)}
		}
	}
	return finding{lo.Ternary(s.soldOut(""), causeCapacity, causeNoFit), reason}
}

// soldOut reports whether a fault keeps the cloud from launching in a zone, or with none given, in any.
func (s scene) soldOut(zone string) bool {
	return lo.SomeBy(s.Faults, func(f fault.Fault) bool {
		zones := f.Spec.Offerings.Zones
		return f.Spec.Type == fault.InsufficientCapacity && f.Status.Phase == fault.Active && (zone == "" || len(zones) == 0 || slices.Contains(zones, zone))
	})
}

// volumeOf finds a volume that ties a pod to a zone.
func (s scene) volumeOf(pod *corev1.Pod) (claim, zone string) {
	for _, volume := range pod.Spec.Volumes {
		claim := lo.FromPtr(volume.PersistentVolumeClaim).ClaimName
		if zone := s.volumeZones[pod.Namespace+"/"+claim]; zone != "" {
			return claim, zone
		}
	}
	return "", ""
}

// unfitPools tells of the pools that can launch nothing, since Karpenter leaves them out of what it tells a pod.
func (s scene) unfitPools() (reasons []string) {
	for _, pool := range s.NodePools {
		for _, condition := range pool.Status.Conditions {
			if condition.Status == metav1.ConditionFalse && (condition.Type == karpv1.ConditionTypeValidationSucceeded || condition.Type == karpv1.ConditionTypeNodeClassReady) {
				reasons = append(reasons, fmt.Sprintf("NodePool %s is not Ready: %s", pool.Name, condition.Message))
			}
		}
		if event := s.said[topic{pool.UID, events.NoCompatibleInstanceTypes, true}]; event != nil && s.Now.Sub(event.LastTimestamp.Time) < 5*time.Minute {
			reasons = append(reasons, fmt.Sprintf("of NodePool %s it says: %s", pool.Name, event.Message))
		}
	}
	slices.Sort(reasons)
	return reasons
}

func (s scene) unready(pod *corev1.Pod, holdups []diagnose.Holdup) finding {
	if attach := s.said[topic{pod.UID, "FailedAttachVolume", false}]; attach != nil && pod.Status.Phase == corev1.PodPending {
		return finding{causeVolume, fmt.Sprintf("the pod %s waits for its volume: %s", pod.Name, quote(attach))}
	}
	state := fmt.Sprintf("the pod %s is %s on %s", pod.Name, lo.Ternary(history.Deleting(pod), "Terminating", "not Ready"), pod.Spec.NodeName)
	if holdup, found := lo.Find(holdups, func(h diagnose.Holdup) bool { return h.Name == pod.Spec.NodeName && !h.Sound }); found {
		node := s.findingOf(holdup)
		return finding{node.cause, state + ", which is " + node.reason}
	}
	node, _ := lo.Find(s.Nodes, func(node corev1.Node) bool { return node.Name == pod.Spec.NodeName })
	if history.NodeCondition(&node, corev1.NodeReady).Status != corev1.ConditionTrue {
		return finding{causeSickNode, state + ", which is not Ready, and not yet due for repair"}
	}
	return finding{causeOther, state}
}

func quote(event *corev1.Event) string {
	return lo.Ellipsis(strings.Join(strings.Fields(cmp.Or(lo.FromPtr(event).Message, "nothing")), " "), longestQuote)
}
