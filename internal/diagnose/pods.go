package diagnose

import (
	"cmp"
	"fmt"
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
)

// Unscheduled says why a pod has no node.
func (v *View) Unscheduled(pod *corev1.Pod) Cause {
	said := func(reason string) *corev1.Event { return v.Events[topic{pod.UID, reason, true}] }
	failed, nominated := latest(said(events.FailedScheduling), said(events.InsufficientCapacityError)), said(events.Nominated)
	switch soldOut := lo.FromPtr(failed).Reason == events.InsufficientCapacityError && v.soldOut(""); {
	case v.Down:
		return down.within("the pod %s waits for a node, and %s", pod.Name)
	case !soldOut && nominated != nil && latest(failed, nominated) == nominated:
		return Because(FailingReplacements, "it waits for a node; Karpenter says: %s", quote(nominated))
	case failed == nil:
		return v.fitsNowhere(pod, "Karpenter has given no reason, and the scheduler says: "+quote(v.Events[topic{pod.UID, events.FailedScheduling, false}]))
	case !soldOut && strings.Contains(failed.Message, "limits"):
		return Because(Limit, "Karpenter says: %s", quote(failed))
	}
	return v.fitsNowhere(pod, "Karpenter says: "+quote(failed))
}

// fitsNowhere looks behind what was said of a pod for which no node can be launched. The pod is nil if none was named.
func (v *View) fitsNowhere(pod *corev1.Pod, said string) Cause {
	for _, volume := range lo.FromPtr(pod).Spec.Volumes {
		claim := lo.FromPtr(volume.PersistentVolumeClaim).ClaimName
		if zone := v.VolumeZones[pod.Namespace+"/"+claim]; zone != "" && (v.soldOut(zone) || !v.soldOut("")) {
			return Because(VolumeZone, "the pod %s can run only in %s, where its volume %s is; %s", pod.Name, zone, claim, said)
		}
	}
	if v.soldOut("") {
		return Because(Capacity, "%s", said)
	}
	// Karpenter leaves the pools that can launch nothing out of what it tells a pod.
	causes := []Cause{Because(Unschedulable, "%s", said)}
	for _, pool := range v.NodePools {
		for _, c := range pool.Status.Conditions {
			if c.Status == metav1.ConditionFalse && (c.Type == karpv1.ConditionTypeValidationSucceeded || c.Type == karpv1.ConditionTypeNodeClassReady) {
				causes = append(causes, Because(Unschedulable, "NodePool %s is not Ready: %s", pool.Name, c.Message))
			}
		}
		if event := v.Events[topic{pool.UID, events.NoCompatibleInstanceTypes, true}]; event != nil && v.Now.Sub(event.LastTimestamp.Time) < 5*time.Minute {
			causes = append(causes, Because(Unschedulable, "of NodePool %s it says: %s", pool.Name, event.Message))
		}
	}
	return all(causes...)
}

// soldOut reports whether a fault keeps the cloud from launching in a zone, or with none given, in any.
func (v *View) soldOut(zone string) bool {
	return lo.SomeBy(v.Faults, func(f *fault.Fault) bool {
		zones := f.Spec.Offerings.Zones
		return f.Spec.Type == fault.InsufficientCapacity && f.Status.Phase == fault.Active && (zone == "" || len(zones) == 0 || slices.Contains(zones, zone))
	})
}

// Unready says why a pod that has a node does not serve.
func (v *View) Unready(pod *corev1.Pod) Cause {
	if attach := v.Events[topic{pod.UID, "FailedAttachVolume", false}]; attach != nil && pod.Status.Phase == corev1.PodPending {
		return Because(Volume, "the pod %s waits for its volume: %s", pod.Name, quote(attach))
	}
	state := fmt.Sprintf("the pod %s is not Ready on %s", pod.Name, pod.Spec.NodeName)
	if history.Deleting(pod) {
		state = fmt.Sprintf("the pod %s is Terminating on %s", pod.Name, pod.Spec.NodeName)
	}
	m, found := lo.Find(v.machines, func(m machine) bool { return m.node != nil && m.node.Name == pod.Spec.NodeName && m.claim != nil })
	if !found {
		return Cause{Other, state}
	}
	return cmp.Or(cmp.Or(v.happening(m), v.starting(m), v.repair(m)).within("%s, which is %s", state), Cause{Other, state})
}

// Refusal says why a controller that passes the test last failed to make a pod, or gave up.
func (v *View) Refusal(of func(corev1.ObjectReference) bool) Cause {
	event := latest(lo.Filter(lo.Values(v.Events), func(event *corev1.Event, _ int) bool {
		return slices.Contains([]string{"FailedCreate", "BackoffLimitExceeded", "DeadlineExceeded"}, event.Reason) && of(event.InvolvedObject)
	})...)
	return Because(Refused, "its pods are refused: %s", quote(event)).when(event != nil)
}
