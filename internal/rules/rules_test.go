package rules

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

var noon = time.Date(2030, time.March, 4, 12, 0, 0, 0, time.UTC)

func TestAllowed(t *testing.T) {
	freeze := func(schedule string) karpv1.Budget {
		return karpv1.Budget{Nodes: "0", Schedule: &schedule, Duration: &metav1.Duration{Duration: time.Hour}}
	}
	for name, c := range map[string]struct {
		budget karpv1.Budget
		want   int64
	}{
		"the smaller of two":      {karpv1.Budget{Nodes: "3"}, 3},
		"a percentage rounds up":  {karpv1.Budget{Nodes: "10%"}, 2},
		"another reason":          {karpv1.Budget{Nodes: "0", Reasons: []karpv1.DisruptionReason{karpv1.DisruptionReasonEmpty}}, 5},
		"a window that opens now": {freeze("0 12 * * *"), 0},
		"a window that has shut":  {freeze("0 11 * * *"), 5},
		"a leap day":              {freeze("0 12 29 2 *"), 5},
		"a date that never comes": {freeze("0 12 30 2 *"), 5},
		"no schedule at all":      {freeze("soon"), 5},
	} {
		NewWithT(t).Expect(Allowed([]karpv1.Budget{{Nodes: "5"}, c.budget}, karpv1.DisruptionReasonDrifted, 11, noon)).To(Equal(c.want), name)
	}
}

func TestMatches(t *testing.T) {
	policies := []provider.RepairPolicy{
		{Condition: "Storage", Status: corev1.ConditionFalse, ReasonRegex: "^IO", Toleration: 2 * time.Minute},
		{Condition: "Storage", Status: corev1.ConditionFalse, ReasonRegex: "Hung$", Toleration: time.Minute, Reboot: true},
		{Condition: corev1.NodeReady, Status: corev1.ConditionFalse, Toleration: 30 * time.Minute},
	}
	tolerations := func(legacy string, condition corev1.NodeConditionType, reason string) []time.Duration {
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: condition, Status: corev1.ConditionFalse, Reason: reason, LastTransitionTime: metav1.NewTime(noon)},
		}}}
		settings := provider.Settings{Repairs: policies, Flags: map[string]string{"legacy-node-repair": legacy}}
		return lo.Map(Matches(settings, node), func(match Match, _ int) time.Duration { return match.Due.Sub(noon) })
	}
	g := NewWithT(t)
	g.Expect(tolerations("", "Storage", "IOHung")).To(HaveExactElements(time.Minute, 2*time.Minute))
	g.Expect(tolerations("", "Storage", "Full")).To(HaveExactElements(30*time.Minute), "the fallback")
	g.Expect(tolerations("", "Network", "IOHung")).To(BeEmpty())
	g.Expect(tolerations("true", "Storage", "IOHung")).To(HaveExactElements(2*time.Minute), "legacy repair never reboots")
	g.Expect(tolerations("true", "Storage", "Full")).To(BeEmpty(), "and has no fallback")
}
