package clustertest

import (
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
)

func conditions(s *fixture) {
	machines := s.boot(3)
	m := machines[0]
	onceLifted := map[corev1.ConditionStatus]corev1.ConditionStatus{"True": "False", "False": "True"}
	for _, test := range []struct {
		spec      fault.Spec
		condition corev1.NodeConditionType
		unhealthy corev1.ConditionStatus
	}{
		{fault.Spec{Type: fault.NotReady}, corev1.NodeReady, corev1.ConditionFalse},
		{fault.Spec{Type: fault.DiskPressure}, corev1.NodeDiskPressure, corev1.ConditionTrue},
		{fault.Spec{Type: fault.MemoryPressure}, corev1.NodeMemoryPressure, corev1.ConditionTrue},
		{fault.Spec{Type: fault.NodeCondition, Condition: fault.Condition{Type: "Wedged", Status: corev1.ConditionTrue}}, "Wedged", corev1.ConditionTrue},
	} {
		f := s.inject(test.spec, m)
		s.Expect(f.Status.Hits).To(ConsistOf(And(HaveField("Node", m.node.Name), HaveField("NodeClaim", m.claim.Name))))
		s.until(0, m.node, m.has(test.condition, test.unhealthy))
		onset := m.condition(test.condition)
		s.Skip(s.t, 12*time.Second)
		s.until(0, m.node, func() bool { return m.condition(test.condition) == onset })
		s.lift(f)
		s.until(0, m.node, m.has(test.condition, onceLifted[test.unhealthy]))
	}

	flapping := s.inject(fault.Spec{Type: fault.Flapping, Period: lasting(5 * time.Second), Duration: lasting(13 * time.Second)}, m)
	for _, status := range []corev1.ConditionStatus{"False", "True", "False", "True"} {
		s.until(6*time.Second, m.node, m.has(corev1.NodeReady, status))
	}
	s.until(time.Second, flapping, func() bool { return flapping.Status.Phase == fault.Expired })

	// A count is exact, and a condition that someone else set outlasts the fault.
	s.Expect(s.exists(m.node)).To(BeTrue())
	for i, condition := range m.node.Status.Conditions {
		if condition.Type == corev1.NodePIDPressure {
			m.node.Status.Conditions[i].Status = corev1.ConditionTrue
		}
	}
	s.Expect(s.Client.Status().Update(s.t.Context(), m.node)).To(Succeed())
	two := s.inject(fault.Spec{Type: fault.DiskPressure, Count: 2})
	s.Expect(lo.CountBy(machines, func(m machine) bool {
		return s.exists(m.node) && m.has(corev1.NodeDiskPressure, corev1.ConditionTrue)()
	})).To(Equal(2))
	s.lift(two)
	s.until(0, m.node, m.has(corev1.NodePIDPressure, corev1.ConditionTrue))
}

func silence(s *fixture) {
	m := s.boot(1)[0]
	stays, leaves := s.pod(m.node.Name), s.pod(m.node.Name)
	s.until(3*time.Second, stays, ready(stays))
	s.until(3*time.Second, leaves, ready(leaves))
	s.inject(fault.Spec{Type: fault.DiskPressure}, m)

	silent := s.inject(fault.Spec{Type: fault.Silent}, m)
	s.delete(leaves)
	late := s.pod(m.node.Name)
	s.Expect(s.until(70*time.Second, m.node, m.has(corev1.NodeReady, corev1.ConditionUnknown))).To(BeNumerically(">", 30*time.Second))
	s.until(5*time.Second, stays, func() bool { return !ready(stays)() })
	s.Expect(s.exists(leaves)).To(BeTrue())
	s.until(0, late, func() bool { return late.Status.Phase == corev1.PodPending })

	s.lift(silent)
	s.until(0, m.node, m.has(corev1.NodeReady, corev1.ConditionTrue))
	s.Expect(m.condition(corev1.NodeDiskPressure).Status).To(Equal(corev1.ConditionTrue))
	s.untilGone(2*time.Second, leaves)
	s.until(2*time.Second, stays, ready(stays))
	s.until(2*time.Second, late, ready(late))
	back := m.condition(corev1.NodeReady)
	s.Skip(s.t, time.Minute)
	s.until(0, m.node, func() bool { return m.condition(corev1.NodeReady) == back })
}

func pods(s *fixture) {
	node := s.boot(1)[0].node.Name
	annotated := func(key, value string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
	}
	for _, test := range []struct {
		change func(*corev1.Pod)
		takes  time.Duration
	}{
		{func(*corev1.Pod) {}, 0},
		{annotated("sawhorse.test/shutdown-seconds", "8"), 8 * time.Second},
		{annotated("sawhorse.test/shutdown-seconds", "500"), 30 * time.Second},
		{annotated("pod-delete.stage.kwok.x-k8s.io/delay", "6s"), 6 * time.Second},
	} {
		pod := s.pod(node, test.change)
		s.until(2*time.Second, pod, ready(pod))
		s.delete(pod)
		s.Expect(s.untilGone(40*time.Second, pod)).To(BeNumerically("~", test.takes, 2500*time.Millisecond))
	}

	job := s.pod(node, annotated("sawhorse.test/run-seconds", "10"), func(pod *corev1.Pod) {
		pod.Spec.InitContainers = []corev1.Container{
			{Name: "init", Image: "pause"}, {Name: "sidecar", Image: "pause", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
		}
	})
	s.until(2*time.Second, job, ready(job))
	s.Expect(job.Status.PodIP).NotTo(BeEmpty())
	s.Expect(job.Status.InitContainerStatuses).To(HaveExactElements(HaveField("State.Terminated", Not(BeNil())), HaveField("State.Running", Not(BeNil()))))
	s.until(12*time.Second, job, func() bool { return job.Status.Phase == corev1.PodSucceeded })
	s.Expect(job.Status.ContainerStatuses[0].State.Terminated.FinishedAt.Sub(job.Status.StartTime.Time)).To(BeNumerically("~", 10*time.Second, time.Second))

	slow := s.pod(node, annotated("sawhorse.test/ready-seconds", "20"))
	s.until(2*time.Second, slow, func() bool { return slow.Status.Phase == corev1.PodRunning && !ready(slow)() })
	s.Expect(s.until(25*time.Second, slow, ready(slow))).To(BeNumerically("~", 20*time.Second, 3*time.Second))

	unhealthy := s.pod(node, func(pod *corev1.Pod) {
		pod.Labels, pod.Finalizers = map[string]string{"kwok.x-k8s.io/stage": "unhealthy"}, []string{"sawhorse.test/keep"}
	})
	s.Skip(s.t, 3*time.Second)
	s.until(0, unhealthy, func() bool { return unhealthy.Status.Phase == corev1.PodRunning && !ready(unhealthy)() })
	started := unhealthy.Status.StartTime
	s.edit(unhealthy, func() { delete(unhealthy.Labels, "kwok.x-k8s.io/stage") })
	s.until(2*time.Second, unhealthy, ready(unhealthy))
	s.Expect(unhealthy.Status.StartTime).To(Equal(started))
	s.delete(unhealthy)
	s.Skip(s.t, 3*time.Second)
	s.edit(unhealthy, func() { unhealthy.Finalizers = nil })
	s.untilGone(time.Second, unhealthy)
}
