package diagnose

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
)

func TestWhyAPodHasNoNode(t *testing.T) {
	const spread = "unsatisfiable topology constraint for topology spread, key=zone (counts = a: 1, b: %d, podDomains = zone Exists"
	failing := func(spec fault.Spec) func(*cluster) {
		return func(s *cluster) {
			s.Faults = []*fault.Fault{{Spec: spec, Status: fault.Status{Phase: fault.Active}}}
			s.mark(1, "Launched=Unknown", "Unauthorized", 0)
		}
	}
	for _, c := range []struct {
		reason, message string
		change          func(*cluster)
		kind            Kind
		text            string
	}{
		{"FailedScheduling", fmt.Sprintf(spread, 0), func(*cluster) {}, Spread, "an empty one that the pod cannot use"},
		{"FailedScheduling", fmt.Sprintf(spread, 1), func(*cluster) {}, Spread, "fewer domains than its minDomains of 3"},
		{"FailedScheduling", "no offering", failing(fault.Spec{Type: fault.InsufficientCapacity}), Capacity, "no offering"},
		{"Nominated", "Pod should schedule on: nodeclaim/claim-1", func(*cluster) {}, NewNode, "waits for a new node"},
		{"Nominated", "Pod should schedule on: nodeclaim/claim-1", failing(fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.Create}}),
			CloudErrors, "not launched: Unauthorized"},
	} {
		s := newCluster()
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "pod"}, Spec: corev1.PodSpec{
			TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{TopologyKey: "zone", MaxSkew: 1, MinDomains: new(int32(3))}},
		}}
		s.Events.Add(&corev1.Event{InvolvedObject: corev1.ObjectReference{UID: pod.UID}, Source: corev1.EventSource{Component: "karpenter"}, Reason: c.reason, Message: c.message})
		c.change(s)
		NewWithT(t).Expect(s.View().Unscheduled(pod)).To(And(HaveField("Kind", c.kind), HaveField("Text", ContainSubstring(c.text))))
	}
}

func TestWhyAPodIsNotReady(t *testing.T) {
	g, s := NewWithT(t), newCluster()
	g.Expect(s.View().Unready(s.Pods[0]).Kind).To(Equal(PodStart))
	s.report(0, "Ready=Unknown", time.Minute)
	g.Expect(s.View().Unready(s.Pods[0]).Kind).To(Equal(UnhealthyNode))
	s.report(1, "Ready=Unknown", time.Minute)
	s.report(2, "Ready=Unknown", time.Minute)
	g.Expect(s.View().Unready(s.Pods[0]).Kind).To(Equal(AllNodesDown))
}
