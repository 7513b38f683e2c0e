package match_test

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
)

func ExampleBeDue() {
	onset := history.Exactly("the disk was full", time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))
	repair := history.Exactly("the node was tainted", onset.At.Add(time.Minute))
	fmt.Println(BeDue(onset, 10*time.Minute, 10*time.Second).FailureMessage(repair))
	// Output: Expected "the node was tainted" (at 12:01:00.0) between 10m0s and 10m10s after "the disk was full" (at 12:00:00.0), but it came 1m0s after
}

func ExampleHaveCondition() {
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}}
	fmt.Println(HaveCondition(corev1.NodeReady, metav1.ConditionTrue).Match(node))
	// Output: true <nil>
}

func ExampleHaveDisruptedOnly() {
	h := history.New(nil)
	fmt.Println(HaveDisruptedOnly(karpv1.DisruptionReasonDrifted, h.Machine("old")).FailureMessage(h))
	// Output: Expected only [old] to go, with the disruption reasons [Drifted], but old was left alone
}
