package history_test

import (
	"fmt"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// Touched is the first sign that Karpenter means to remove a node. So "never Touched" says that it was left alone,
// whichever of Karpenter's controllers might have acted.
func ExampleMachine_Touched() {
	h, noon := history.New(nil), time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	lo.Must0(h.Add(noon, claim, false))
	fmt.Println(h.Machine("web").Touched())

	lo.Must0(h.Add(noon.Add(time.Minute), claim, true))
	fmt.Println(h.Machine("web").Touched())
	// Output:
	// "web was tainted, chosen for disruption or deleted" (has not happened)
	// "web was marked for deletion" (at 12:01:00.0)
}

// Most sees every state, however briefly it lasted.
func ExampleChanges_Most() {
	h, now := history.New(nil), time.Now()
	old := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "old", UID: "1"}}
	lo.Must0(h.Add(now, old, false))
	lo.Must0(h.Add(now, &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "new", UID: "2"}}, false))
	lo.Must0(h.Add(now, old, true))
	fmt.Println(len(h.NodeClaims().Current()), h.NodeClaims().Most(history.Exists))
	// Output: 1 2
}
