package invariant

import (
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

func inZone(zone string) func(*karpv1.NodePool) {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}}
	}
}

func labelled(pool *karpv1.NodePool) { pool.Spec.Template.Labels = map[string]string{"team": "red"} }

func TestNodeClaimsFollowTheirTemplate(t *testing.T) {
	// from launches a node in zone a, with nothing else, some time after an edit of the pool.
	from := func(edit func(*karpv1.NodePool), ago time.Duration) func(*story) {
		return func(s *story) {
			s.open()
			edit(s.pool)
			s.see(s.pool)
			s.wait(ago)
			s.node("zone", "a")
		}
	}
	judgeCases(t, LaunchesAreUsed, []testCase{
		{"the right zone", "", from(inZone("a"), time.Minute)},
		{"the wrong zone", "unlike-pool/requirements", from(inZone("b"), time.Minute)},
		{"a zone that was right when it was planned", "", from(inZone("b"), 20*time.Second)},
		{"a label", "unlike-pool/labels", from(labelled, time.Minute)},
		{"an annotation", "unlike-pool/annotations", from(func(pool *karpv1.NodePool) { pool.Spec.Template.Annotations = map[string]string{"a": "b"} }, time.Minute)},
		{"a taint", "unlike-pool/taints", from(func(pool *karpv1.NodePool) { pool.Spec.Template.Spec.StartupTaints = []corev1.Taint{{Key: "agent"}} }, time.Minute)},
		{"an expiry", "unlike-pool/expiry", from(func(pool *karpv1.NodePool) { pool.Spec.Template.Spec.ExpireAfter.Duration = new(time.Hour) }, time.Minute)},
		{"a grace period", "unlike-pool/grace-period", from(func(pool *karpv1.NodePool) {
			pool.Spec.Template.Spec.TerminationGracePeriod = &metav1.Duration{Duration: time.Hour}
		}, time.Minute)},
	})
}

func TestNodesKeepOtherPeoplesTaints(t *testing.T) {
	retainted := func(keys ...string) func(*story) {
		return func(s *story) {
			h := s.node()
			for _, keys := range [][]string{{"dedicated"}, keys} {
				h.node.Spec.Taints = lo.Map(keys, func(key string, _ int) corev1.Taint { return corev1.Taint{Key: key} })
				s.see(h.node)
			}
		}
	}
	judgeCases(t, LaunchesAreUsed, []testCase{
		{"Karpenter's is added", "", retainted("dedicated", karpv1.DisruptedTaintKey)},
		{"Karpenter's replaces the other", "taint-lost", retainted(karpv1.DisruptedTaintKey)},
		{"somebody else lifts it", "", retainted()},
	})
}

func TestDriftAgrees(t *testing.T) {
	// edited edits the pool of a node in zone a, which is then Drifted for a reason, or for none.
	edited := func(edit func(*karpv1.NodePool), reason string) func(*story) {
		return func(s *story) {
			s.open(inZone("a"))
			h := s.node("zone", "a")
			s.open(func(pool *karpv1.NodePool) { pool.Status.Resources = cpus("2") })
			s.observe("").At = s.now.Add(-time.Hour) // before there was anything to report
			s.set(h, karpv1.ConditionTypeDrifted, reason)
			s.open(edit)
		}
	}
	weighted := func(pool *karpv1.NodePool) { pool.Spec.Weight = new(int32(5)) }
	judgeCases(t, BooksAgree, []testCase{
		{"a new label", "", edited(labelled, "NodePoolDrifted")},
		{"a new label that is missed", "drift/missed/template", edited(labelled, "")},
		{"another zone", "", edited(inZone("b"), "RequirementsDrifted")},
		{"another zone that is missed", "drift/missed/requirements", edited(inZone("b"), "")},
		{"a weight", "", edited(weighted, "")},
		{"a weight that counts as a new template", "drift/unfounded/template", edited(weighted, "NodePoolDrifted")},
		{"a weight that counts as a requirement", "drift/unfounded/requirements", edited(weighted, "RequirementsDrifted")},
		{"drift that the provider reports", "", edited(weighted, "ImageDrifted")},
	})
}
