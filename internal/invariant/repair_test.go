package invariant

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

const toleration = 5 * time.Minute

var policies = []provider.RepairPolicy{
	{Condition: corev1.NodeReady, Status: corev1.ConditionFalse, Toleration: time.Hour},
	{Condition: corev1.NodeDiskPressure, Status: corev1.ConditionTrue, ReasonRegex: ".*", Toleration: toleration},
	{Condition: corev1.NodeMemoryPressure, Status: corev1.ConditionTrue, ReasonRegex: "^Other$", Toleration: toleration},
}

func (s *story) sicken(hosts ...host) {
	for _, h := range hosts {
		s.report(h.node, corev1.NodeDiskPressure, corev1.ConditionTrue)
	}
}

func (s *story) setDeadline(h host, in time.Duration) {
	s.annotate(h.claim, karpv1.NodeClaimTerminationTimestampAnnotationKey, s.now.Add(in).Format(time.RFC3339))
}

func TestRepairOnlyWhenDue(t *testing.T) {
	for mode, repair := range map[string]func(*story, host){
		"default": func(s *story, h host) { s.choose(unhealthy, h) },
		"legacy":  func(s *story, h host) { s.setDeadline(h, 0) },
	} {
		// ailing has some of the nodes be sick for a while. The first is then repaired and replaced.
		ailing := func(sick, nodes int, d time.Duration, meanwhile ...func(*story, []host)) func(*story) {
			return func(s *story) {
				s.mark(history.Mark{Kind: history.ControllerStarted, Settings: &provider.Settings{
					Repairs: policies, Flags: map[string]string{"legacy-node-repair": map[string]string{"legacy": "true"}[mode]},
				}})
				hosts := s.fleet(nodes)
				s.sicken(hosts[:sick]...)
				s.wait(d)
				for _, do := range meanwhile {
					do(s, hosts)
				}
				repair(s, hosts[0])
				s.launch()
			}
		}
		recovers := func(ago time.Duration) func(*story, []host) {
			return func(s *story, hosts []host) {
				s.report(hosts[0].node, corev1.NodeDiskPressure, corev1.ConditionFalse)
				s.wait(ago)
			}
		}
		t.Run(mode, func(t *testing.T) {
			judgeCases(t, RepairOnlyWhenDue, []testCase{
				{"on time", "", ailing(1, 1, toleration)},
				{"early", "before its toleration ended", ailing(1, 1, toleration-5*time.Second)},
				{"healthy", "matched no repair policy", ailing(1, 1, toleration, recovers(time.Minute))},
				{"recovering at that moment", "", ailing(1, 1, toleration, recovers(time.Second))},
				{"two of five", "2 of at most 5", ailing(2, 5, toleration)},
				{"two of six", "", ailing(2, 6, toleration)},
				{"the second falls ill at that moment", "", ailing(1, 5, toleration, func(s *story, hosts []host) { s.sicken(hosts[1]) })},
				{"the second is in another pool", "", ailing(1, 2, toleration, func(s *story, hosts []host) {
					hosts[1].node.Labels[karpv1.NodePoolLabelKey] = "other"
					s.sicken(hosts[1])
					s.wait(time.Minute)
				})},
			})
		})
	}

	unmatchedReason := func(d time.Duration) func(*story) {
		return func(s *story) {
			h := s.fleet(1)[0]
			s.report(h.node, corev1.NodeMemoryPressure, corev1.ConditionTrue)
			s.wait(d)
			s.choose(unhealthy, h)
		}
	}
	judgeCases(t, RepairOnlyWhenDue, []testCase{
		{"an unmatched reason before the fallback's toleration", "before its toleration", unmatchedReason(toleration)},
		{"an unmatched reason after it", "", unmatchedReason(time.Hour)},
		{"a deadline that is no repair", "", func(s *story) { s.setDeadline(s.fleet(1)[0], 0) }},
	})
}
