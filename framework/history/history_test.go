package history_test

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

func second(n int) time.Time { return time.Date(2030, 1, 1, 0, 0, n, 0, time.UTC) }

func meta(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name, UID: types.UID(name)} }

func pod(name string, ready corev1.ConditionStatus) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: meta(name), Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}}}
}

// repaired is the history of one machine that falls ill, is chosen, and goes.
func repaired(g Gomega) *history.History {
	h := history.New(func() []provider.Call {
		return []provider.Call{
			{At: second(1), Method: fault.Create, NodeClaim: "claim", ProviderID: "id", Result: provider.OK},
			{At: second(2), Method: fault.Create, NodeClaim: "other", Result: provider.Failed},
			{At: second(59), Method: fault.Get, ProviderID: "id", Result: provider.NotFound},
		}
	})
	h.AddMark(history.Mark{At: second(0), Kind: history.Began, Settings: &provider.Settings{Flags: map[string]string{"log-level": "debug"}}})
	claim := &karpv1.NodeClaim{ObjectMeta: meta("claim"), Status: karpv1.NodeClaimStatus{ProviderID: "id"}}
	node := &corev1.Node{ObjectMeta: meta("node"), Spec: corev1.NodeSpec{ProviderID: "id"}}
	g.Expect(h.Add(second(1), claim.DeepCopy(), false)).To(Succeed())
	g.Expect(h.Add(second(3), node.DeepCopy(), false)).To(Succeed())
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(second(7))}}
	g.Expect(h.Add(second(10), node.DeepCopy(), false)).To(Succeed())
	node.Spec.Taints = []corev1.Taint{karpv1.DisruptedNoScheduleTaint}
	g.Expect(h.Add(second(40), node.DeepCopy(), false)).To(Succeed())
	claim.Status.Conditions = []status.Condition{{Type: karpv1.ConditionTypeDisruptionReason, Status: metav1.ConditionTrue, Reason: "Unhealthy"}}
	g.Expect(h.Add(second(41), claim.DeepCopy(), false)).To(Succeed())
	g.Expect(h.Add(second(60), claim.DeepCopy(), true)).To(Succeed())
	g.Expect(h.Machine("claim").Gone().Happened()).To(BeFalse(), "its Node is still there")
	g.Expect(h.Add(second(61), node.DeepCopy(), true)).To(Succeed())
	return h
}

func expectRepaired(g Gomega, h *history.History) {
	machine := h.Machine("claim")
	g.Expect(machine.NodeName()).To(Equal("node"))
	onset := machine.Reported(corev1.NodeDiskPressure, corev1.ConditionTrue)
	g.Expect(onset.At).To(BeTemporally("==", second(10)))
	g.Expect(onset.Earliest).To(BeTemporally("==", second(7)), "Karpenter counts from the API's timestamp")
	g.Expect(machine.Touched().At).To(BeTemporally("==", second(40)))
	g.Expect(machine.Untainted().Happened()).To(BeFalse())
	g.Expect(machine.DisruptionReasons()).To(ConsistOf(karpv1.DisruptionReasonUnhealthy))
	g.Expect(machine.Gone().At).To(BeTemporally("==", second(60)))
	g.Expect(machine.Calls()).To(HaveExactElements(HaveField("Method", fault.Create), HaveField("Method", fault.Get)))
	g.Expect(h.Marks()).To(ConsistOf(HaveField("Settings.Flags", HaveKeyWithValue("log-level", "debug"))))
}

func TestAMachineJoinsClaimNodeAndCalls(t *testing.T) {
	g := NewWithT(t)
	expectRepaired(g, repaired(g))
}

func TestAnUnknownMachineHasNoMoments(t *testing.T) {
	machine := history.New(nil).Machine("absent")
	for _, moment := range []func() history.Moment{machine.Created, machine.Touched, machine.Untainted, machine.Deadline, machine.Gone} {
		NewWithT(t).Expect(moment().Happened()).To(BeFalse())
	}
}

func TestCountsSeeAViolationThatLastsNoTime(t *testing.T) {
	g, h := NewWithT(t), history.New(nil)
	g.Expect(h.Add(second(0), pod("a", corev1.ConditionTrue), false)).To(Succeed())
	g.Expect(h.Add(second(0), pod("b", corev1.ConditionTrue), false)).To(Succeed())
	for _, changed := range []*corev1.Pod{pod("a", corev1.ConditionFalse), pod("a", corev1.ConditionTrue), pod("c", corev1.ConditionTrue)} {
		g.Expect(h.Add(second(9), changed, false)).To(Succeed())
	}
	g.Expect(h.Add(second(9), pod("c", corev1.ConditionTrue), true)).To(Succeed())

	g.Expect(h.Pods().Most(history.Serving)).To(Equal(3))
	g.Expect(h.Pods().Fewest(history.Serving, history.Exactly("", second(5)))).To(Equal(1))
	g.Expect(h.Pods().Fewest(history.Serving, history.Exactly("", second(10)))).To(Equal(2))
	g.Expect(h.Pods().Current()).To(HaveLen(2))
	g.Expect(h.Pods().Ever()).To(HaveLen(3))
	g.Expect(h.Pods().Named("a").Onsets("", history.Serving)).To(HaveLen(2))
}

func TestOrderIsExactWithinAKindAndLenientBetweenKinds(t *testing.T) {
	g, h := NewWithT(t), history.New(nil)
	g.Expect(h.Add(second(4), &corev1.Node{ObjectMeta: meta("n")}, false)).To(Succeed())
	g.Expect(h.Add(second(5), pod("a", corev1.ConditionTrue), false)).To(Succeed())
	g.Expect(h.Add(second(5), pod("b", corev1.ConditionTrue), false)).To(Succeed())
	a, b, node := h.Pods()[0].Moment("a"), h.Pods()[1].Moment("b"), h.Nodes()[0].Moment("n")

	g.Expect(b.Follows(a)).To(BeTrue())
	g.Expect(a.Follows(b)).To(BeFalse())
	g.Expect(node.Follows(a)).To(BeTrue())
	g.Expect(node.Follows(history.At("later", second(7)))).To(BeFalse())
	g.Expect(a.Follows(history.Moment{})).To(BeFalse())
}

func TestAHistorySurvivesSaving(t *testing.T) {
	g := NewWithT(t)
	var file bytes.Buffer
	g.Expect(repaired(g).Write(&file)).To(Succeed())
	loaded, err := history.Read(&file)
	g.Expect(err).NotTo(HaveOccurred())
	expectRepaired(g, loaded)
}

// Users keep their histories, so this file must never change.
func TestFormatOneStillOpens(t *testing.T) {
	g := NewWithT(t)
	text, err := os.ReadFile("testdata/version-1.jsonl")
	g.Expect(err).NotTo(HaveOccurred())
	for _, saved := range [][]byte{text, bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))} {
		loaded, err := history.Read(bytes.NewReader(saved))
		g.Expect(err).NotTo(HaveOccurred())
		expectRepaired(g, loaded)
	}
}

func TestABadFileNamesItsFault(t *testing.T) {
	for text, complaint := range map[string]string{
		"":                   "not a history",
		`{"specs": []}`:      "not a history",
		`{"version": 2}`:     "use a newer one",
		"{\"version\":1}\n{": "damaged at line 2",
		"{\"version\":1}\n{}\n" + `{"kind":"Pod","object":7}`: "damaged at line 3",
	} {
		_, err := history.Read(strings.NewReader(text))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(complaint)))
	}
}

func TestANodeThatIsMadeAgainUnderItsNameIsAnother(t *testing.T) {
	g := NewWithT(t)
	h := repaired(g)
	again, early, late := &corev1.Node{ObjectMeta: meta("node"), Spec: corev1.NodeSpec{ProviderID: "id-2"}}, pod("early", ""), pod("late", "")
	again.UID, early.Spec.NodeName, late.Spec.NodeName = "node-2", "node", "node"
	event := func(about corev1.ObjectReference) *corev1.Event {
		return &corev1.Event{InvolvedObject: about, Source: corev1.EventSource{Component: "karpenter"}, Reason: "Finalized"}
	}
	g.Expect(h.Add(second(5), early, false)).To(Succeed())
	for _, object := range []client.Object{
		&karpv1.NodeClaim{ObjectMeta: meta("claim-2"), Status: karpv1.NodeClaimStatus{ProviderID: "id-2", NodeName: "node"}}, &karpv1.NodeClaim{ObjectMeta: meta("unlaunched")},
		again, late, event(corev1.ObjectReference{Kind: "Node", Name: "node", UID: "node-2"}), event(corev1.ObjectReference{Kind: "NodeClaim"}),
	} {
		g.Expect(h.Add(second(70), object, false)).To(Succeed())
	}

	first, next := h.Machine("claim"), h.Machine("claim-2")
	g.Expect(first.Gone().Happened()).To(BeTrue())
	g.Expect(next.Tainted().Happened()).To(BeFalse())
	g.Expect(first.Pods().Ever()).To(ConsistOf(early))
	g.Expect(next.Pods().Ever()).To(ConsistOf(late))
	g.Expect(first.Events()).To(BeEmpty())
	g.Expect(next.Events()).To(HaveLen(1))
	g.Expect(h.Machine("unlaunched").Events()).To(BeEmpty(), "an event about no object is not about a Node that it does not have")
	g.Expect(h.Events().Telling()).To(BeEmpty())
}
