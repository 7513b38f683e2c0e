package answer

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

// strike records a fault that was injected at a minute, and hit these NodeClaims.
func (s *story) strike(at int, t fault.Type, drawn bool, claims ...string) {
	f := &fault.Fault{ObjectMeta: named(fmt.Sprint(strings.ToLower(string(t)), "-", at)), Spec: fault.Spec{Type: t}}
	f.Status.Hits = lo.Map(claims, func(claim string, _ int) fault.Hit {
		return fault.Hit{At: metav1.NewTime(minute(at)), NodeClaim: claim}
	})
	s.put(at, f)
	s.Actions = append(s.Actions, Action{At: minute(at), Name: f.Name, Fault: true, Step: at, Drawn: drawn})
}

// change records an edit of one object.
func (s *story) change(at int, object string) {
	s.Actions = append(s.Actions, Action{At: minute(at), Name: "later.yaml", Edit: true})
	s.History.AddMark(history.Mark{At: minute(at), Kind: history.Edited, Object: object})
}

// replace has a node go at a minute, for a reason if Karpenter gives one, and its pod run on a new node two minutes later.
func (s *story) replace(at, i int, reason karpv1.DisruptionReason) {
	if reason != "" {
		hold(s.claims[i], string(reason), karpv1.ConditionTypeDisruptionReason)
	}
	s.remove(at, s.claims[i], s.nodes[i], s.pods[i])
	name := fmt.Sprint("new-", i)
	claim, node := &karpv1.NodeClaim{ObjectMeta: named(name)}, s.nodes[i].DeepCopy()
	node.ObjectMeta, node.Spec.ProviderID, claim.Status.ProviderID = named(name), name, name
	hold(claim, "", karpv1.ConditionTypeLaunched, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized)
	s.put(at+1, claim, node)
	s.put(at+2, newPod("web-"+name, name))
}

func TestAnOutageHasItsCauseAndItsWait(t *testing.T) {
	g, s := NewWithT(t), newStory()
	s.History.AddMark(history.Mark{At: minute(-1), Kind: history.ControllerStarted, Settings: &provider.Settings{
		Repairs: kwok.RepairPolicies(false), FeatureGates: map[string]bool{"NodeRepair": false},
	}})
	s.strike(10, fault.Silent, false, "claim-0")
	for _, step := range []struct {
		at     int
		status corev1.ConditionStatus
	}{{11, corev1.ConditionUnknown}, {28, corev1.ConditionTrue}} {
		s.nodes[0].Status.Conditions[0].Status, s.pods[0].Status.Conditions[0].Status = step.status, step.status
		s.put(step.at, s.nodes[0], s.pods[0])
	}
	s.replace(40, 1, karpv1.DisruptionReasonUnderutilized)

	outcome, failures := s.answer(Goals{MaxRecovery: new(15 * time.Minute)})
	g.Expect(outcome.Outages).To(HaveExactElements(
		And(HaveField("At", 660.0), HaveField("Seconds", 1020.0), HaveField("Cause", "node failure"),
			HaveField("Reason", "the node node-0 was not Ready after the fault silent-10 (Silent)"), HaveField("Wait", ContainSubstring("NodeRepair is off"))),
		And(HaveField("At", 2400.0), HaveField("Cause", "Underutilized"), HaveField("Reason", "the node node-1 was removed (Underutilized)")),
	))
	g.Expect(failures).To(HaveExactElements(MatchRegexp("short of pods for 17m, beyond --max-recovery 15m: .*Silent.*NodeRepair is off")))
	g.Expect(outcome.Headline).To(HavePrefix(web + " was short of pods for 17m, beyond --max-recovery 15m; nothing repairs its node"))

	outcome, _ = s.answer(Goals{})
	g.Expect(outcome.Headline).To(HavePrefix("No check failed, but " + web + " fell to 75% (3 of 4)"))
	outcome, _ = newStory().answer(Goals{})
	g.Expect(outcome.Headline).To(Equal("Every workload kept all its pods, and nothing was stuck."))
}

func TestAnEditIsCreditedOnlyWithTheNodesThatItMoved(t *testing.T) {
	g, s := NewWithT(t), newStory()
	s.change(10, "NodePool/pool")
	for _, claim := range s.claims[:2] {
		hold(claim, "NodePoolDrifted", karpv1.ConditionTypeDrifted)
		s.put(11, claim)
	}
	s.replace(12, 0, karpv1.DisruptionReasonDrifted)
	s.strike(20, fault.Interrupted, false, "claim-1", "claim-2")
	s.replace(21, 1, "")
	s.replace(25, 2, "")
	s.strike(30, fault.Drifts, false, "claim-3")
	hold(s.claims[3], "Injected", karpv1.ConditionTypeDrifted)
	s.replace(31, 3, karpv1.DisruptionReasonDrifted)

	outcome, _ := s.answer(Goals{})
	g.Expect(outcome.Nodes.Replaced).To(HaveLen(4))
	g.Expect(outcome.Steps[0].Effect).To(Equal("2 nodes drifted and 1 of them went; 0 more went, and 1 came"))
}

func TestAnEditOfSomethingElseIsNotCreditedWithAConsolidation(t *testing.T) {
	for object, want := range map[string]string{"NodePool/pool": "1 more went, and 1 came", "ConfigMap/flags": "0 more went, and 0 came"} {
		s := newStory()
		s.change(10, object)
		s.replace(12, 0, karpv1.DisruptionReasonUnderutilized)
		outcome, _ := s.answer(Goals{})
		NewWithT(t).Expect(outcome.Steps[0].Effect).To(HaveSuffix(want), object)
	}
}

func TestTheNodesOfADeletedPoolGoForThatReason(t *testing.T) {
	g, s := NewWithT(t), newStory()
	s.change(10, "NodePool/pool")
	s.remove(10, s.pool)
	s.replace(11, 0, "")
	s.claims[1].DeletionTimestamp = new(metav1.NewTime(minute(11)))
	s.put(11, s.claims[1])

	outcome, _ := s.answer(Goals{})
	g.Expect(outcome.Nodes.Replaced).To(ConsistOf(HaveField("Reason", "NodePoolDeleted")), "the second has not left")
	g.Expect(outcome.Nodes.Leaving).To(Equal(1))
	g.Expect(outcome.Steps[0].Effect).To(HaveSuffix("1 more went, and 1 came"))
}

func TestAFaultThatHitsNothingFailsUnlessItWasDrawn(t *testing.T) {
	g, s := NewWithT(t), newStory()
	s.strike(10, fault.Interrupted, true)
	s.strike(20, fault.InsufficientCapacity, false)
	s.strike(20, fault.DiskPressure, false, "claim-0")
	_, failures := s.answer(Goals{})
	g.Expect(failures).To(BeEmpty())

	s.strike(20, fault.Silent, false)
	s.strike(30, fault.InsufficientCapacity, false)
	_, failures = s.answer(Goals{})
	g.Expect(failures).To(HaveExactElements(ContainSubstring("(Silent) at 20m hit nothing"), ContainSubstring("(InsufficientCapacity) at 30m hit nothing")))
}

func TestADaemonSetHasAnAvailabilityOfItsOwn(t *testing.T) {
	const agent = "DaemonSet default/agent"
	g, s := NewWithT(t), newStory()
	s.Applied = append(s.Applied, Applied{At: minute(10), Workload: &fleet.Workload{Name: agent, Kind: "DaemonSet"}})
	daemon := func(node string, ready corev1.ConditionStatus) *corev1.Pod {
		pod := newPod("agent-on-"+node, node)
		pod.Annotations[fleet.WorkloadAnnotation], pod.Status.Conditions[0].Status, pod.OwnerReferences = agent, ready, []metav1.OwnerReference{{Kind: "DaemonSet"}}
		return pod
	}
	s.put(10, daemon("node-0", corev1.ConditionFalse), daemon("node-1", corev1.ConditionFalse))
	s.put(11, daemon("node-0", corev1.ConditionTrue), daemon("node-1", corev1.ConditionTrue))
	s.remove(20, daemon("node-1", corev1.ConditionFalse))
	s.replace(20, 1, karpv1.DisruptionReasonDrifted)
	outcome, failures := s.answer(Goals{})
	g.Expect(failures).To(BeEmpty())
	g.Expect(outcome.Workloads[0]).To(And(HaveField("Name", agent), HaveField("LowestAvailability", new(100.0))), "neither a start nor a node that goes is an outage")

	pending := daemon("node-2", corev1.ConditionFalse)
	pending.Spec.NodeName, pending.Status.Conditions[0].Type = "", corev1.PodScheduled
	pending.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Values: []string{"node-2"}}}}},
	}}}
	s.put(58, pending)
	_, failures = s.answer(Goals{})
	g.Expect(failures).To(HaveExactElements(MatchRegexp("agent did not converge, and ended with 1 of 2 pods: .* does not fit on node-2")))
}

func TestAPodThatItsKubeletEvictsIsCounted(t *testing.T) {
	g, s := NewWithT(t), newStory()
	s.strike(10, fault.DiskPressure, false, "claim-0")
	s.pods[0].Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted", Message: "low on storage", StartTime: &metav1.Time{Time: start}}
	s.put(11, s.pods[0])
	s.put(12, newPod("web-new", "node-1"))
	outcome, _ := s.answer(Goals{})
	g.Expect(outcome).To(And(HaveField("PodsEvicted", 1), HaveField("PodsLost", 0)))
	g.Expect(outcome.Outages).To(ConsistOf(HaveField("Reason", "the pod web-0 failed on node-0 after the fault diskpressure-10 (DiskPressure): low on storage")))
}

func TestADaemonSetThatItsKubeletRejectsHasOneOutage(t *testing.T) {
	const agent = "DaemonSet default/agent"
	s := newStory()
	s.Applied = append(s.Applied, Applied{At: minute(1), Workload: &fleet.Workload{Name: agent, Kind: "DaemonSet"}})
	pods := lo.Times(3, func(i int) *corev1.Pod {
		pod := newPod(fmt.Sprint("agent-", i), "node-0")
		pod.Annotations[fleet.WorkloadAnnotation] = agent
		return pod
	})
	s.put(1, pods[0])
	for i, pod := range pods[:2] {
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted"}
		s.put(10+3*i, pod)
		s.remove(12+3*i, pod)
	}
	s.put(16, pods[2])
	outcome, _ := s.answer(Goals{})
	NewWithT(t).Expect(outcome.Outages).To(ConsistOf(And(HaveField("Workload", agent), HaveField("Seconds", 360.0))))
}

func TestAnOutageSaysWhenKubernetesDoesNotEvict(t *testing.T) {
	for effect, braked := range map[corev1.TaintEffect]bool{corev1.TaintEffectNoSchedule: true, corev1.TaintEffectNoExecute: false} {
		s := newStory()
		s.nodes[0].Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: effect}}
		s.nodes[0].Status.Conditions[0].Status, s.pods[0].Status.Conditions[0].Status = corev1.ConditionUnknown, corev1.ConditionFalse
		s.put(10, s.nodes[0], s.pods[0])
		outcome, _ := s.answer(Goals{})
		NewWithT(t).Expect(strings.Contains(outcome.Outages[0].Wait, "Kubernetes does not evict")).To(Equal(braked), outcome.Outages[0].Wait)
	}
}

func TestNoneOfTwoIsLowerThanNoneOfOne(t *testing.T) {
	w := &workload{Workload: report.Workload{Levels: []report.Level{{At: 1, Of: 1}, {At: 1, Of: 2}, {At: 9, Ready: 1, Of: 3}}}}
	newStory().measure(w)
	NewWithT(t).Expect([]report.Level{*w.Lowest, w.outages[0].Lowest}).To(HaveEach(report.Level{At: 1, Of: 2}))
}

func TestACronJobWhosePodsGetNoNodeFails(t *testing.T) {
	const digest = "CronJob default/digest"
	g, s := NewWithT(t), newStory()
	s.Applied = append(s.Applied, Applied{At: minute(-5), Workload: &fleet.Workload{Name: digest, Kind: "CronJob"}})
	pod := newPod("digest-1", "")
	pod.Annotations[fleet.WorkloadAnnotation], pod.Status.Conditions = digest, []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse}}
	s.put(10, pod)
	s.karpenterSays(10, pod, "no instance type has enough resources")
	s.remove(15, pod)
	_, failures := s.answer(Goals{})
	g.Expect(failures).To(HaveExactElements(MatchRegexp("digest never ran a pod: .*no instance type")))
}
