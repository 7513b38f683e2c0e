package match_test

import (
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestBeDueBoundsBothSides(t *testing.T) {
	g := NewWithT(t)
	due := BeDue(history.Exactly("the onset", noon), time.Minute, 10*time.Second)
	after := func(d time.Duration) history.Moment { return history.At("the repair", noon.Add(d)) }

	g.Expect(after(time.Minute)).To(due)
	g.Expect(after(70 * time.Second)).To(due)
	g.Expect(after(time.Minute - time.Millisecond)).NotTo(due)
	g.Expect(after(70*time.Second + time.Millisecond)).NotTo(due)
	g.Expect(due.FailureMessage(after(12 * time.Second))).To(Equal(
		`Expected "the repair" (at 12:00:12.0) between 1m0s and 1m10s after "the onset" (at 12:00:00.0), but it came 12s after`))
}

func TestWhatNeverHappenedIsNeitherDueNorInOrder(t *testing.T) {
	g, never, seen := NewWithT(t), history.Moment{What: "it rained"}, history.At("noon", noon)
	g.Expect(never).NotTo(Or(Happen(), ComeAfter(seen), BeDue(seen, -time.Hour, 2*time.Hour), BeDue(never, 0, time.Hour)))
	g.Expect(seen).NotTo(ComeAfter(never))
	g.Expect(Happen().FailureMessage(never)).To(Equal("Expected that it rained, but that has not happened"))
}

func TestAWrongTypeIsAnErrorEvenWhenNegated(t *testing.T) {
	_, err := Not(Happen()).Match(func() history.Moment { return history.Moment{} })
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("takes a history.Moment")))
}

func TestHaveReadyLeavesOutPodsThatAreBeingDeleted(t *testing.T) {
	g := NewWithT(t)
	ready := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
	leaving := ready.DeepCopy()
	leaving.DeletionTimestamp = &metav1.Time{Time: noon}
	pending := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "late"}, Status: corev1.PodStatus{Phase: corev1.PodPending}}

	g.Expect([]*corev1.Pod{ready, leaving}).To(And(HaveReady(1), Not(HaveReady(2))))
	g.Expect([]*corev1.Pod{ready, pending}).NotTo(Or(HaveReady(1), HaveReady(2)))
	g.Expect(HaveReady(2).FailureMessage([]*corev1.Pod{ready, pending})).To(ContainSubstring("1 of 2 are Ready\n  Pod late: Pending on no node"))
}

func chosen(name string, reason karpv1.DisruptionReason) *karpv1.NodeClaim {
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	if reason != "" {
		claim.Status.Conditions = []status.Condition{{Type: karpv1.ConditionTypeDisruptionReason, Status: metav1.ConditionTrue, Reason: string(reason)}}
	}
	return claim
}

func TestHaveConditionChecksStatusAndReason(t *testing.T) {
	g, claim := NewWithT(t), chosen("a", karpv1.DisruptionReasonEmpty)
	g.Expect(claim).To(HaveCondition(karpv1.ConditionTypeDisruptionReason, metav1.ConditionTrue, "Drifted", "Empty"))
	g.Expect(claim).NotTo(Or(
		HaveCondition(karpv1.ConditionTypeDisruptionReason, metav1.ConditionTrue, "Drifted"),
		HaveCondition(karpv1.ConditionTypeDisruptionReason, metav1.ConditionFalse),
		HaveCondition("Ready", metav1.ConditionUnknown),
	))
	g.Expect((*karpv1.NodeClaim)(nil)).NotTo(HaveCondition("Ready", metav1.ConditionTrue))
}

func TestANodeThatWentForAnotherReasonIsNoRepair(t *testing.T) {
	g, h := NewWithT(t), history.New(nil)
	sick, bystander := h.Machine("sick"), h.Machine("bystander")
	g.Expect(h.Add(noon, chosen("bystander", ""), false)).To(Succeed())
	g.Expect(h).To(HaveDisruptedNothing())
	g.Expect(h).NotTo(HaveDeletedOnly(sick), "a machine that never existed did not go")

	g.Expect(h.Add(noon, chosen("sick", karpv1.DisruptionReasonEmpty), true)).To(Succeed())
	g.Expect(h).To(HaveDisruptedOnly(karpv1.DisruptionReasonEmpty, sick))
	g.Expect(h).NotTo(Or(
		HaveDisruptedOnly(karpv1.DisruptionReasonUnhealthy, sick),
		HaveDisruptedOnly(karpv1.DisruptionReasonEmpty, sick, bystander),
		HaveDeletedOnly(sick),
		HaveDisruptedNothing(),
	))

	g.Expect(h.Add(noon, chosen("bystander", ""), true)).To(Succeed())
	g.Expect(h).NotTo(HaveDisruptedOnly(karpv1.DisruptionReasonEmpty, sick))
}
