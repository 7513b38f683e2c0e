package timeline

import (
	"fmt"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

func second(n int) time.Time { return time.Date(2030, 1, 1, 0, 0, n, 0, time.UTC) }

func TestANodeClaimShowsEachPhase(t *testing.T) {
	g, h := NewWithT(t), history.New(nil)
	h.AddMark(history.Mark{At: second(0), Kind: history.Began, Settings: &provider.Settings{
		Repairs: []provider.RepairPolicy{{Condition: corev1.NodeDiskPressure, Status: corev1.ConditionTrue}},
	}})
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "claim", UID: "c"}, Status: karpv1.NodeClaimStatus{ProviderID: "id"}}
	become := func(at int, condition, reason string) {
		claim.Status.Conditions = append(claim.Status.Conditions, status.Condition{Type: condition, Status: metav1.ConditionTrue, Reason: reason})
		g.Expect(h.Add(second(at), claim.DeepCopy(), false)).To(Succeed())
	}
	report := func(at int, condition corev1.NodeConditionType, status corev1.ConditionStatus) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node", UID: "n"}, Spec: corev1.NodeSpec{ProviderID: "id"}}
		node.Status.Conditions = []corev1.NodeCondition{{Type: condition, Status: status}}
		g.Expect(h.Add(second(at), node, false)).To(Succeed())
	}
	become(1, karpv1.ConditionTypeLaunched, "")
	report(2, corev1.NodeReady, corev1.ConditionFalse)
	become(3, karpv1.ConditionTypeRegistered, "")
	report(4, corev1.NodeReady, corev1.ConditionTrue)
	become(5, karpv1.ConditionTypeInitialized, "")
	report(6, corev1.NodeDiskPressure, corev1.ConditionTrue)
	become(7, karpv1.ConditionTypeDisruptionReason, "Unhealthy")
	claim.DeletionTimestamp = &metav1.Time{Time: second(8)}
	become(8, karpv1.ConditionTypeDrained, "")
	g.Expect(h.Add(second(9), claim, true)).To(Succeed())

	drawn := Of(h)
	g.Expect(drawn.To).To(Equal(9.0))
	g.Expect(drawn.NodeClaims).To(Equal([]NodeClaim{{Name: "claim", Phases: []Phase{
		{1, Launching, ""}, {3, Registered, ""}, {5, Ready, ""}, {6, Unhealthy, "DiskPressure=True"},
		{7, Disrupted, "Unhealthy"}, {8, Draining, "Unhealthy"}, {9, Gone, ""},
	}}}))
	g.Expect(drawn.Details).To(ContainElement(Item{
		At: 4, Row: "claim", Object: "node", Title: "Node node changed", Detail: "~ status.conditions[Ready].status: False → True",
	}))
}

func TestAConditionIsUnhealthyOnlyWithAReasonThatAPolicyMatches(t *testing.T) {
	settings := provider.Settings{Repairs: []provider.RepairPolicy{{Condition: "Storage", Status: corev1.ConditionFalse, ReasonRegex: "^IO"}}}
	for reason, want := range map[string]State{"IOError": Unhealthy, "Resizing": Launching} {
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: "Storage", Status: corev1.ConditionFalse, Reason: reason}}}}
		state, _ := stateOf(history.Change[*karpv1.NodeClaim]{Object: &karpv1.NodeClaim{}}, node, settings)
		NewWithT(t).Expect(state).To(Equal(want), reason)
	}
}

func TestRemovingOneTaintChangesOneTaint(t *testing.T) {
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "a", Effect: "NoExecute"}, {Key: "b", Effect: "NoSchedule"}}}}
	before := flatten(node)
	node.Spec.Taints, node.ResourceVersion = node.Spec.Taints[1:], "2"
	NewWithT(t).Expect(flatten(node).since(before)).To(Equal("- spec.taints[a].effect: NoExecute"))
}

func TestLogsAreMergedByTime(t *testing.T) {
	drawn := &Timeline{Start: second(0)}
	drawn.AddLog("karpenter", []byte(`{"level":"ERROR","time":"2030-01-01T00:00:05Z","message":"oops","pods":1}`+"\ngoroutine 7:\n"))
	drawn.AddLog("cloud", []byte(`{"time":"2030-01-01T00:00:02Z","msg":"booted"}`))
	SortByTime(drawn.Details)
	line := func(at float64, source, text string) Item {
		return Item{At: at, Row: LogRow, Title: source, Detail: text}
	}
	NewWithT(t).Expect(drawn.Details).To(HaveExactElements(
		line(2, "cloud", "booted"), line(5, "karpenter", "ERROR oops pods=1"), line(5, "karpenter", "goroutine 7:")))
}

func TestAFailureIsMarkedWhereItsTextSays(t *testing.T) {
	g, drawn := NewWithT(t), &Timeline{Start: second(-10), To: 100} // ten seconds before midnight
	drawn.Details = []Item{{Row: "claim-1", Object: "claim-1-node"}, {Row: "claim-10", Object: "claim-10"}}
	drawn.add(Item{At: 1, Row: "claim-1", Object: "claim-1", Title: "it was launched", Key: true})
	for i := range 30 {
		drawn.add(Item{At: float64(i + 2), Row: StepsRow, Title: fmt.Sprint("step ", i+2), Key: true})
	}
	drawn.add(Item{At: 90, Row: FailureRow, Title: "The spec failed", Key: true})
	const broken = "00:00:05 claim-1-node went early.\n"
	drawn.MarkFailure(broken+"It was due at 13:00:00, not 99:00:00", broken)

	g.Expect(drawn.Cause.At).To(Equal(15.0))
	g.Expect(drawn.Cause.Objects).To(ConsistOf("claim-1", "claim-1-node"))
	g.Expect(drawn.Cause.Before).To(And(HaveLen(9), HaveEach(HaveField("At", BeNumerically("<=", 15)))))
	g.Expect(drawn.Cause.Before[0].Title).To(Equal("it was launched"))
	g.Expect(lo.Filter(drawn.Items, func(item Item, _ int) bool { return item.Row == FailureRow })).To(
		HaveExactElements(HaveField("At", 15.0), HaveField("At", 90.0)))
}
