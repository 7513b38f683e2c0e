package classify_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/internal/classify"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

type cloud struct {
	provider.InstanceFinder
	has bool
	err error
}

func (c cloud) HasInstance(context.Context, *corev1.Node) (bool, error) { return c.has, c.err }

func TestClassify(t *testing.T) {
	ours := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{karpv1.NodePoolLabelKey: "pool"}}}
	chosen := ours.DeepCopy()
	chosen.Spec.Taints = []corev1.Taint{karpv1.DisruptedNoScheduleTaint}
	draining := chosen.DeepCopy()
	draining.DeletionTimestamp = new(metav1.Now())
	scaledDown := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler"}}}}
	cannotTell, broken := cloud{err: fmt.Errorf("wrapped: %w", provider.ErrNotImplemented)}, cloud{has: true, err: errors.New("throttled")}

	for name, c := range map[string]struct {
		cloud  provider.InstanceFinder
		node   *corev1.Node
		class  classify.Class
		method classify.Method
		warns  bool
	}{
		"running":                   {cloud{has: true}, ours, classify.Managed, classify.ByProvider, false},
		"the answer beats a taint":  {cloud{has: true}, draining, classify.Managed, classify.ByProvider, false},
		"gone":                      {cloud{}, ours, classify.Deleted, classify.ByProvider, false},
		"never ours":                {cloud{}, &corev1.Node{}, classify.NotAutoscaled, classify.ByProvider, false},
		"no finder":                 {nil, ours, classify.Managed, classify.ByTaints, false},
		"tainted but not deleted":   {cannotTell, chosen, classify.Managed, classify.ByTaints, false},
		"tainted and deleted":       {cannotTell, draining, classify.Deleted, classify.ByTaints, false},
		"Cluster Autoscaler's mark": {cannotTell, scaledDown, classify.Deleted, classify.ByTaints, false},
		"untainted and not ours":    {cannotTell, &corev1.Node{}, classify.NotAutoscaled, classify.ByTaints, false},
		"a failing provider":        {broken, draining, classify.Deleted, classify.ByTaints, true},
	} {
		t.Run(name, func(t *testing.T) {
			verdict := classify.Node(t.Context(), c.cloud, c.node)
			g := NewWithT(t)
			g.Expect(verdict).To(And(HaveField("Class", c.class), HaveField("Method", c.method)))
			g.Expect(verdict.Warning != nil).To(Equal(c.warns))
		})
	}
}
