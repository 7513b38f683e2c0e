package invariant

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

func (s *story) limit(name corev1.ResourceName, amount int64) {
	s.pool.Spec.Limits = karpv1.Limits{name: *resource.NewQuantity(amount, resource.DecimalSI)}
	s.see(s.pool)
}

func TestWithinLimits(t *testing.T) {
	// third launches two nodes of 2 CPUs, and later another.
	third := func(name corev1.ResourceName, limit int64, between ...func(*story, host)) func(*story) {
		return func(s *story) {
			s.limit(name, limit)
			s.wait(time.Minute)
			hosts := s.fleet(2)
			for _, do := range between {
				do(s, hosts[0])
			}
			s.launch()
		}
	}
	judgeCases(t, WithinLimits, []testCase{
		{"too many CPUs", "the cpu of pool to 6, with a limit of 5", third("cpu", 5)},
		{"too many nodes", "the nodes of pool to 3, with a limit of 2", third("nodes", 2)},
		{"exactly the limit", "", third("cpu", 6)},
		{"a resource that no node has", "", third("cpus", 1)},
		{"in place of a deleted node", "", third("cpu", 4, func(s *story, h host) { s.delete(h.claim) })},
		{"in place of a chosen node", "", third("cpu", 4, func(s *story, h host) { s.choose(drifted, h) })},
		{"after the choice was given up", "to 6", third("cpu", 4, func(s *story, h host) {
			s.choose(drifted, h)
			s.choose("", h)
			s.wait(time.Minute)
		})},
		{"just after the limit was lowered", "", third("cpu", 6, func(s *story, _ host) { s.limit("cpu", 2) })},
	})
}
