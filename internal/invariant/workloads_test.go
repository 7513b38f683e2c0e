package invariant

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// These are the parts of a story that only the judges need.

func cpus(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount), corev1.ResourcePods: resource.MustParse("10")}
}

// open makes the pool Ready, with these edits.
func (s *story) open(edits ...func(*karpv1.NodePool)) {
	s.pool.Status.Conditions = []status.Condition{{Type: "Ready", Status: metav1.ConditionTrue}}
	for _, edit := range edits {
		edit(s.pool)
	}
	s.see(s.pool)
	s.wait(time.Minute)
}

// boot takes a NodeClaim through its launch and five seconds to its initialization. The labels come in pairs.
func (s *story) boot(h host, labels ...string) host {
	for i := 0; i < len(labels); i += 2 {
		h.claim.Labels[labels[i]] = labels[i+1]
	}
	h.claim.Status.ProviderID, h.claim.Status.Capacity, h.claim.Status.Allocatable = "cloud://"+h.claim.Name, cpus("2"), cpus("2")
	s.see(h.claim)
	s.wait(5 * time.Second)
	h.node = &corev1.Node{ObjectMeta: named("node-of-" + h.claim.Name)}
	h.node.Labels, h.node.Spec.ProviderID = maps.Clone(h.claim.Labels), h.claim.Status.ProviderID
	h.node.Status.Capacity, h.node.Status.Allocatable = cpus("2"), cpus("2")
	s.report(h.node, corev1.NodeReady, corev1.ConditionTrue)
	s.set(h, karpv1.ConditionTypeRegistered, "Registered")
	s.set(h, karpv1.ConditionTypeInitialized, "Initialized")
	return h
}

func (s *story) node(labels ...string) host { return s.boot(s.claim(), labels...) }

// retire removes a node for a reason, and evicts these pods on the way.
func (s *story) retire(h host, reason karpv1.DisruptionReason, pods ...*corev1.Pod) {
	s.choose(reason, h)
	s.wait(time.Second)
	s.delete(h.claim)
	for _, pod := range pods {
		s.evict(pod)
		s.remove(pod)
	}
	s.remove(h.node)
	s.remove(h.claim)
}

// pending makes a pod of a workload that requests one CPU, and that the scheduler has refused for want of a port.
func (s *story) pending(workload string, edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: named(fmt.Sprint(workload, "-", len(s.History.Pods())))}
	pod.Namespace, pod.Labels["app"] = "default", workload
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: workload, UID: types.UID(workload), Controller: new(true)}}
	pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}}}
	pod.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable,
		Message: "0/2 nodes are available: 1 node(s) had untolerated taint(s), 1 node(s) didn't have free ports for the requested pod ports.",
	}}
	for _, edit := range edits {
		edit(pod)
	}
	s.see(pod)
	return pod
}

func requesting(cpu string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(cpu)
	}
}

func selecting(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{key: value} }
}

func (s *story) bind(pod *corev1.Pod, h host) *corev1.Pod {
	pod.Spec.NodeName, pod.Status.Phase = h.node.Name, corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	s.see(pod)
	return pod
}

// say makes an event of Karpenter's.
func (s *story) say(about metav1.Object, reason, message string) {
	s.see(&corev1.Event{
		ObjectMeta: named(fmt.Sprint("event-", len(s.History.Events()))), Reason: reason, Message: message, Source: corev1.EventSource{Component: "karpenter"},
		InvolvedObject: corev1.ObjectReference{UID: about.GetUID(), Name: about.GetName()},
	})
}

// plan makes a NodeClaim for pods, a second after they came.
func (s *story) plan(pods ...*corev1.Pod) host {
	s.wait(time.Second)
	h := s.claim()
	for _, pod := range pods {
		s.say(pod, "Nominated", "Pod should schedule on: nodeclaim/"+h.claim.Name)
	}
	return h
}

func (s *story) inject(spec fault.Spec) *fault.Fault {
	f := &fault.Fault{ObjectMeta: named(fmt.Sprint("fault-", len(s.History.Faults()))), Spec: spec}
	s.see(f)
	return f
}

func (s *story) edit(object string) { s.mark(history.Mark{Kind: history.Edited, Object: object}) }

// observe scrapes series, one to a line. They are gauges, except for the judged counters and the sums and counts of summaries.
func (s *story) observe(series string) *Observation {
	text := "# TYPE karpenter_build_info gauge\nkarpenter_build_info 1\n# TYPE workqueue_depth gauge\nworkqueue_depth -5\n"
	for _, line := range lo.Compact(strings.Split(series, "\n")) {
		name := line[:strings.IndexAny(line, "{ ")]
		if family, sum := strings.CutSuffix(name, "_sum"); sum {
			text += "# TYPE " + family + " summary\n"
		} else if slices.Contains(judgedCounters, name) {
			text += "# TYPE " + name + " counter\n"
		} else if heading := "# TYPE " + name + " gauge\n"; !strings.Contains(text, heading) && !strings.HasSuffix(name, "_seconds_count") {
			text += heading
		}
		text += line + "\n"
	}
	s.Observations = append(s.Observations, Observation{At: s.wait(time.Millisecond), Metrics: text})
	return &s.Observations[len(s.Observations)-1]
}

// restart restarts Karpenter between two scrapes.
func (s *story) restart(before, after string, then func()) {
	s.observe(before)
	settings, _ := s.History.ControllerAt(s.now)
	settings.Flags = lo.Assign(settings.Flags) // as a sandbox does
	s.mark(history.Mark{Kind: history.ControllerStarted, Settings: &settings})
	s.wait(20 * time.Second)
	then()
	s.wait(Rest)
	s.observe(after)
}
