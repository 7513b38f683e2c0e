package census_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/census"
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
		class  census.Class
		method census.Method
		warns  bool
	}{
		"running":                   {cloud{has: true}, ours, census.Managed, census.ByProvider, false},
		"the answer beats a taint":  {cloud{has: true}, draining, census.Managed, census.ByProvider, false},
		"gone":                      {cloud{}, ours, census.Deleted, census.ByProvider, false},
		"never ours":                {cloud{}, &corev1.Node{}, census.NotAutoscaled, census.ByProvider, false},
		"no finder":                 {nil, ours, census.Managed, census.ByTaints, false},
		"tainted but not deleted":   {cannotTell, chosen, census.Managed, census.ByTaints, false},
		"tainted and deleted":       {cannotTell, draining, census.Deleted, census.ByTaints, false},
		"Cluster Autoscaler's mark": {cannotTell, scaledDown, census.Deleted, census.ByTaints, false},
		"untainted and not ours":    {cannotTell, &corev1.Node{}, census.NotAutoscaled, census.ByTaints, false},
		"a failing provider":        {broken, draining, census.Deleted, census.ByTaints, true},
	} {
		t.Run(name, func(t *testing.T) {
			verdict := census.Classify(t.Context(), c.cloud, c.node)
			g := NewWithT(t)
			g.Expect(verdict).To(And(HaveField("Class", c.class), HaveField("Method", c.method)))
			g.Expect(verdict.Warning != nil).To(Equal(c.warns))
		})
	}
}
