package invariant

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

func TestForeignNodesIntact(t *testing.T) {
	foreign := func(name string, steps ...func(*story, *corev1.Node)) func(*story) {
		return func(s *story) {
			node := &corev1.Node{ObjectMeta: named(name)}
			s.report(node, corev1.NodeReady, corev1.ConditionTrue)
			s.wait(time.Minute)
			for _, step := range steps {
				step(s, node)
			}
		}
	}
	changed := func(change func(*corev1.Node)) func(*story, *corev1.Node) {
		return func(s *story, node *corev1.Node) {
			change(node)
			s.see(node)
		}
	}
	marked := func(kind history.MarkKind) func(*story, *corev1.Node) {
		return func(s *story, node *corev1.Node) { s.mark(history.Mark{Kind: kind, Object: "Node/" + node.Name}) }
	}
	tainted := changed(func(node *corev1.Node) { node.Spec.Taints = []corev1.Taint{karpv1.DisruptedNoScheduleTaint} })
	removed := func(s *story, node *corev1.Node) { s.remove(node) }
	judgeCases(t, ForeignNodesIntact, []testCase{
		{"tainted", "the taint karpenter.sh/disrupted", foreign("theirs", tainted)},
		{"labelled", "the label", foreign("theirs", changed(func(node *corev1.Node) { node.Labels[corev1.LabelNodeExcludeBalancers] = "karpenter" }))},
		{"given the finalizer", "finalizer", foreign("theirs", changed(func(node *corev1.Node) { node.Finalizers = []string{karpv1.TerminationFinalizer} }))},
		{"deleted", "was deleted", foreign("saw-node", removed)},
		{"tainted by the spec", "", foreign("saw-node", marked(history.Edited), tainted)},
		{"deleted by the spec", "", foreign("saw-node", marked(history.Deleted), removed)},
		{"deleted by whoever owns it", "", foreign("theirs", removed)},
		{"launched for a NodeClaim outside the sandbox", "", foreign("theirs", tainted,
			changed(func(node *corev1.Node) { node.OwnerReferences = []metav1.OwnerReference{{Kind: "NodeClaim"}} }))},
	})
}
