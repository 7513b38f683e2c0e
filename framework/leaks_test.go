package framework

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
		cloud provider.InstanceFinder
		node  *corev1.Node
		want  string
		warns bool
	}{
		"running":                   {cloud{has: true}, ours, "managed, by the provider's HasInstance", false},
		"the answer beats a taint":  {cloud{has: true}, draining, "managed, by the provider's HasInstance", false},
		"gone":                      {cloud{}, ours, "deleted in the cloud, by the provider's HasInstance", false},
		"never ours":                {cloud{}, &corev1.Node{}, "not autoscaled, by the provider's HasInstance", false},
		"no finder":                 {nil, ours, "managed, by taints", false},
		"tainted but not deleted":   {cannotTell, chosen, "managed, by taints", false},
		"tainted and deleted":       {cannotTell, draining, "deleted in the cloud, by taints", false},
		"Cluster Autoscaler's mark": {cannotTell, scaledDown, "deleted in the cloud, by taints", false},
		"untainted and not ours":    {cannotTell, &corev1.Node{}, "not autoscaled, by taints", false},
		"a failing provider":        {broken, draining, "deleted in the cloud, by taints", true},
	} {
		t.Run(name, func(t *testing.T) {
			g, sim := NewWithT(t), &Sandbox{Provider: provider.Provider{Instances: c.cloud}}
			g.Expect(sim.classify(t.Context(), c.node).String()).To(Equal(c.want))
			warned := len(sim.result.Notes) > 0
			g.Expect(warned).To(Equal(c.warns))
		})
	}
}
