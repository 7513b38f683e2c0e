package invariant

import (
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

func TestNothingIsStuck(t *testing.T) {
	type step = func(*story, host)
	// after does things to a node, and lets time pass.
	after := func(length time.Duration, steps ...step) func(*story) {
		return func(s *story) {
			s.open()
			h := s.node()
			for _, do := range steps {
				do(s, h)
			}
			s.wait(length)
		}
	}
	taint := func(s *story, h host) {
		h.node.Spec.Taints = []corev1.Taint{karpv1.DisruptedNoScheduleTaint}
		s.see(h.node)
	}
	choose := func(s *story, h host) { s.choose(drifted, h) }
	remove := func(s *story, h host) { s.delete(h.claim) }
	another := func(s *story, _ host) { s.claim() }
	busy := func(s *story, h host) { s.bind(s.pending("web"), h) }
	outage := func(s *story, _ host) {
		f := s.inject(fault.Spec{Type: fault.Outage})
		s.wait(5 * time.Minute)
		s.remove(f)
	}
	uninitialized := func(reason string) step {
		return func(s *story, h host) {
			h.claim.Status.Conditions[1] = status.Condition{Type: karpv1.ConditionTypeInitialized, Status: metav1.ConditionUnknown, Reason: reason}
			s.see(h.claim)
		}
	}
	replicas := func(count int64) step {
		return func(s *story, _ host) {
			s.mark(history.Mark{Kind: history.ControllerStarted, Settings: &provider.Settings{FeatureGates: map[string]bool{"StaticCapacity": true}}})
			s.open(func(pool *karpv1.NodePool) { pool.Spec.Replicas = &count })
		}
	}
	unsynced := func(s *story, _ host) {
		s.wait(4 * time.Minute)
		s.observe("karpenter_cluster_state_unsynced_time_seconds 230")
	}
	const short, long = 4 * time.Minute, 7 * time.Minute
	judgeCases(t, NothingIsStuck, []testCase{
		{"a taint", "tainted", after(short, taint)},
		{"a taint for half a minute", "", after(30*time.Second, taint)},
		{"a taint while Karpenter waits for a launch", "", after(short, taint, another)},
		{"a taint while Karpenter backs off after an outage", "", after(short, taint, outage)},
		{"a taint long after an outage", "tainted", after(2*long, taint, outage)},
		{"a choice", "chosen", after(short, taint, choose)},
		{"a choice that waits for its replacement", "", after(short, taint, choose, func(s *story, _ host) { s.launch() })},
		{"no launch", "unlaunched", after(long, another)},
		{"no registration", "unregistered", after(3*long, func(s *story, h host) { s.set(h, karpv1.ConditionTypeRegistered, "") })},
		{"no initialization", "uninitialized", after(short, uninitialized("NodeNotReady"))},
		{"a startup taint that nobody removes", "", after(short, uninitialized("StartupTaintsExist"), func(s *story, h host) {
			h.node.Spec.Taints = []corev1.Taint{{Key: "warming", Effect: corev1.TaintEffectNoSchedule}}
			s.see(h.node)
		})},
		{"no expiry", "expired", after(short, func(s *story, h host) {
			h.claim.CreationTimestamp.Time, h.claim.Spec.ExpireAfter.Duration = s.now, new(time.Minute)
			s.see(h.claim)
		})},
		{"a termination", "terminating", after(short, busy, remove)},
		{"a termination that a pod holds", "", after(short, remove, func(s *story, h host) {
			s.annotate(s.bind(s.pending("web"), h), karpv1.DoNotDisruptAnnotationKey, "true")
		})},
		{"a termination that the cloud holds", "", after(short, remove, func(s *story, _ host) { s.inject(fault.Spec{Type: fault.SlowShutdown}) })},
		{"too few replicas", "replicas/too-few", after(short, replicas(2))},
		{"too many replicas", "replicas/too-many", after(short, replicas(0))},
		{"replicas of a pool whose minValues may be out of reach", "", after(short, func(s *story, _ host) {
			inZone("a")(s.pool)
			s.pool.Spec.Template.Spec.Requirements[0].MinValues = new(2)
		}, replicas(2))},
		{"replicas beyond the limit", "", after(short, func(s *story, _ host) { s.limit("nodes", 1) }, replicas(2))},
		{"an unsynced state", "unsynced", after(0, unsynced)},
		{"an unsynced state during a launch", "", after(0, another, unsynced)},
	})
}
