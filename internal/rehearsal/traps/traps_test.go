package traps

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"
)

func TestTraps(t *testing.T) {
	monday := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	budgets := func(list string) string { return "disruption: {budgets: [" + list + "]}" }
	for spec, want := range map[string][]string{
		"limits: {cpu: 8, nodes: 3}": nil,
		budgets(`{nodes: 10%}, {nodes: "0", schedule: "0 0 * * sat,sun", duration: 24h}`):                                 nil,
		budgets(`{nodes: "1", schedule: "0 9 * * *", duration: 8h}, {nodes: "2", schedule: "0 17 * * *", duration: 16h}`): nil,
		budgets(`{nodes: 10%}, {nodes: "0", schedule: "0 0 29 2 *", duration: 24h}`):                                      nil,
		`disruption: {consolidateAfter: Never, budgets: [{nodes: "1", reasons: [Drifted]}]}`:                              nil,

		budgets(`{nodes: 10%}, {nodes: "0", schedule: "0 0 * * sat-sun", duration: 24h}`): {`budgets.1.schedule: .*cannot be parsed.*repair included`},
		budgets(`{nodes: "0", schedule: "0 0 31 4 *", duration: 1h}`):                     {`budgets.0.schedule: .*never fires`},
		budgets(`{nodes: "0", reasons: []}`):                                              {`budgets.0.reasons: .*apply to nothing`},
		budgets(`{nodes: "3000000000"}`):                                                  {`budgets.0.nodes: .*32 bits`},
		budgets(`{nodes: "1", schedule: "0 9 * * mon-fri", duration: 8h}`):                {`Drifted or Empty or Underutilized for 128 of .*Mon 4 Jan 00:00 to Mon 4 Jan 09:00`},
		budgets(`{nodes: "1", reasons: [Empty, Underutilized]}`):                          {`budgets: no budget covers Drifted at any hour`},
		budgets(""): {`at any hour`},
		"limits: {cpus: 2, example.com/widget: 1}": {`limits.cpus: no instance type`, `limits.example.com/widget: no instance type`},
	} {
		g, pool := NewWithT(t), &karpv1.NodePool{}
		if !strings.Contains(spec, karpv1.Never) {
			pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("0s")
		}
		g.Expect(yaml.Unmarshal([]byte(spec), &pool.Spec)).To(Succeed())
		found := lo.Map(In(pool, monday, func(name corev1.ResourceName) bool { return name == corev1.ResourceCPU }), func(trap Trap, _ int) string {
			return strings.Join(trap.Path, ".") + ": " + trap.Problem
		})
		g.Expect(found).To(HaveExactElements(lo.Map(want, func(pattern string, _ int) any { return MatchRegexp(pattern) })...), spec)
	}
}
