package readiness

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/names"
)

func TestTTLRunsFromRegistrationAndAgainAfterAReboot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		c := Controller{Client: fake.NewClientBuilder().WithObjects(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}).Build()}
		claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{names.ReadinessTTL: "10m"}}}
		claim.Status.NodeName = "node"
		after := func(wait time.Duration) []corev1.NodeCondition {
			time.Sleep(wait)
			lo.Must(c.sync(t.Context(), claim))
			return lo.Must(loop.Find[corev1.Node](t.Context(), c.Client, "node")).Status.Conditions
		}
		marked, cleared := ConsistOf(HaveField("Status", corev1.ConditionTrue)), ConsistOf(HaveField("Status", corev1.ConditionFalse))

		g.Expect(after(time.Hour)).To(BeEmpty(), "not registered")
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered)
		g.Expect(after(10*time.Minute - time.Second)).To(BeEmpty())
		g.Expect(after(time.Second)).To(marked)

		claim.StatusConditions().SetTrue(karpv1.ConditionTypeRebooting)
		g.Expect(after(time.Hour)).To(cleared)
		claim.StatusConditions().SetFalse(karpv1.ConditionTypeRebooting, karpv1.RebootReasonSucceeded, "")
		g.Expect(after(10*time.Minute - time.Second)).To(cleared)
		g.Expect(after(time.Second)).To(marked)

		claim.StatusConditions().SetTrue(karpv1.ConditionTypeInitialized)
		g.Expect(after(0)).To(cleared)
	})
}

func TestBadTTLWarns(t *testing.T) {
	for _, text := range []string{"", "ten minutes", "600", "-1s"} {
		recorder := record.NewFakeRecorder(1)
		claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{names.ReadinessTTL: text}}}
		_, limited := Controller{Recorder: events.NewRecorder(recorder)}.ttlOf(claim)
		g := NewWithT(t)
		g.Expect(limited).To(BeFalse(), text)
		g.Expect(recorder.Events).To(Receive(HavePrefix("Warning InvalidReadinessTTL")), text)
	}
}
