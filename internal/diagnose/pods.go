package diagnose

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
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// Unscheduled says why a pod has no node.
func (v *View) Unscheduled(pod *corev1.Pod) Cause {
	said := func(reason string) *corev1.Event { return v.Events[topic{pod.UID, reason, true}] }
	failed, nominated := latest(said(events.FailedScheduling), said(events.InsufficientCapacityError)), said(events.Nominated)
	scheduler := quote(v.Events[topic{pod.UID, events.FailedScheduling, false}])
	switch soldOut := lo.FromPtr(failed).Reason == events.InsufficientCapacityError && v.soldOut(""); {
	case rules.OwnedBy(pod, "DaemonSet"):
		return Because(NoRoom, "the pod %s does not fit on %s, and Karpenter launches no node for a DaemonSet's pod; the scheduler says: %s",
			pod.Name, DaemonNode(pod), scheduler)
	case v.Down:
		return down.within("the pod %s waits for a node, and %s", pod.Name)
	case !soldOut && nominated != nil && latest(failed, nominated) == nominated:
		return v.awaitedNode(pod, nominated)
	case failed == nil && v.cloudErrors(fault.GetInstanceTypes).Found():
		return v.cloudErrors(fault.GetInstanceTypes)
	case failed == nil && v.Now.Sub(pod.CreationTimestamp.Time) < time.Minute: // Karpenter gathers pods before it decides
		return Because(NewNode, "the pod %s waits for a new node", pod.Name)
	case failed == nil:
		return v.fitsNowhere(pod, "Karpenter has given no reason, and the scheduler says: "+scheduler)
	case !soldOut && strings.Contains(failed.Message, "limits"):
		return Because(Limit, "Karpenter says: %s", quote(failed))
	}
	return v.fitsNowhere(pod, "Karpenter says: "+quote(failed))
}

// awaitedNode tells of the node that Karpenter has promised to a pod.
func (v *View) awaitedNode(pod *corev1.Pod, nominated *corev1.Event) Cause {
	m, found := lo.Find(v.machines, func(m machine) bool {
		return m.claim != nil && strings.Contains(nominated.Message, "nodeclaim/"+m.claim.Name)
	})
	if found && !m.is(karpv1.ConditionTypeLaunched) && v.cloudErrors(fault.Create).Found() {
		return v.happening(m).within("the pod %s waits for %s, which is %s", pod.Name, m.name())
	}
	return Because(NewNode, "the pod %s waits for a new node; Karpenter says: %s", pod.Name, quote(nominated))
}

// DaemonNode is the Node that a DaemonSet has made a pod for, even if the pod is not yet bound to it.
func DaemonNode(pod *corev1.Pod) string {
	required := lo.FromPtr(lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
	return cmp.Or(pod.Spec.NodeName, lo.FirstOrEmpty(lo.FirstOrEmpty(lo.FirstOrEmpty(required.NodeSelectorTerms).MatchFields).Values))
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
	if spread := spreadOf(pod, said); spread.Found() {
		return spread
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

// emptyDomain finds one among the counts that Karpenter gives, as in "counts = zone-a: 1, zone-b: 0".
var emptyDomain = regexp.MustCompile(`counts = [^=]*: 0\b`)

// spreadOf finds the constraint of a pod that Karpenter has called unsatisfiable.
func spreadOf(pod *corev1.Pod, said string) Cause {
	for _, spread := range lo.FromPtr(pod).Spec.TopologySpreadConstraints {
		if strings.Contains(said, "topology spread") && strings.Contains(said, "key="+spread.TopologyKey) {
			why := "it allows no further pod where this one can run"
			if emptyDomain.MatchString(said) {
				why = "Karpenter counts the domains of every NodePool, among them an empty one that the pod cannot use"
			} else if spread.MinDomains != nil {
				why = fmt.Sprintf("there are fewer domains than its minDomains of %d, so each takes no more pods than its maxSkew", *spread.MinDomains)
			}
			return Because(Spread, "its spread over %s, with a maxSkew of %d, cannot be met: %s; %s", spread.TopologyKey, spread.MaxSkew, why, said)
		}
	}
	return Cause{}
}

// cloudErrors finds a fault that makes the calls of a method fail.
func (v *View) cloudErrors(method fault.Method) Cause {
	f, found := lo.Find(v.Faults, func(f *fault.Fault) bool {
		return f.Spec.Type == fault.APIError && f.Status.Phase == fault.Active && slices.Contains(f.Spec.Methods, method)
	})
	return Because(CloudErrors, "the cloud's %s fails, by the fault %s", method, lo.FromPtr(f).Name).when(found)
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
	own := Because(PodStart, "the pod %s is not Ready on %s", pod.Name, pod.Spec.NodeName)
	if history.Deleting(pod) {
		own = Because(PodStop, "the pod %s is Terminating on %s", pod.Name, pod.Spec.NodeName)
	}
	if !slices.ContainsFunc(v.Nodes, history.Ready) {
		return Because(AllNodesDown, "no node of the cluster is Ready, and Kubernetes evicts no pod while that is so")
	}
	m, found := lo.Find(v.machines, func(m machine) bool { return m.node != nil && m.node.Name == pod.Spec.NodeName && m.claim != nil })
	if !found || m.ready() && len(v.matches(m)) == 0 { // whatever else is happening to a node that works, the pod does not wait for it
		return own
	}
	cause := cmp.Or(cmp.Or(v.happening(m), v.starting(m), v.repair(m)).within("%s, which is %s", own.Text), own)
	if v.evictionBraked(m.node) {
		cause.Text += "; Kubernetes does not evict the pod while so many nodes are down"
	}
	return cause
}

// evictionBraked reports whether a Node has been down for a minute without the taint that evicts its pods.
func (v *View) evictionBraked(node *corev1.Node) bool {
	tainted := func(effect corev1.TaintEffect) bool {
		return lo.SomeBy(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect == effect && (taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable)
		})
	}
	since := history.NodeCondition(node, corev1.NodeReady).LastTransitionTime.Time
	return tainted(corev1.TaintEffectNoSchedule) && !tainted(corev1.TaintEffectNoExecute) && v.Now.Sub(since) > time.Minute
}

// Refusal says why a controller that passes the test last failed to make a pod, or gave up.
func (v *View) Refusal(of func(corev1.ObjectReference) bool) Cause {
	event := latest(lo.Filter(lo.Values(v.Events), func(event *corev1.Event, _ int) bool {
		return slices.Contains([]string{"FailedCreate", "BackoffLimitExceeded", "DeadlineExceeded"}, event.Reason) && of(event.InvolvedObject)
	})...)
	return Because(Refused, "its pods are refused: %s", quote(event)).when(event != nil)
}
