package tenant

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
)

func TestDomainsAreThoseOfTheLabelsOverWhichPodsMustSpread(t *testing.T) {
	g := NewWithT(t)
	var o Objects
	g.Expect(o.Domains()).To(BeEmpty())

	var pool karpv1.NodePool
	nodepool.Allow(corev1.LabelTopologyZone, "b", "c")(&pool)
	nodepool.CapacityTypes("spot")(&pool)
	o.Pools.Items = []karpv1.NodePool{pool}
	o.Nodes.Items = []corev1.Node{{}, {ObjectMeta: metav1.ObjectMeta{
		Labels: map[string]string{corev1.LabelTopologyZone: "a", corev1.LabelHostname: "one", corev1.LabelArchStable: "amd64"},
	}}}
	g.Expect(o.Domains().String()).To(Equal("topology.kubernetes.io/zone In [a b c]"))

	var web appsv1.Deployment
	web.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{TopologyKey: karpv1.CapacityTypeLabelKey, WhenUnsatisfiable: corev1.DoNotSchedule},
		{TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule},
		{TopologyKey: corev1.LabelArchStable, WhenUnsatisfiable: corev1.ScheduleAnyway},
	}
	o.Deployments.Items = []appsv1.Deployment{web}
	g.Expect(o.Domains().String()).To(Equal("karpenter.sh/capacity-type In [spot] and topology.kubernetes.io/zone In [a b c]"))
}

func TestOnlyWholeNamesAreRedacted(t *testing.T) {
	var names Names
	names.Add("pool1", []corev1.Taint{{Key: "acme.example/team", Value: "payments"}, {Key: corev1.TaintNodeNotReady}})
	NewWithT(t).Expect(names.Redact("In [0--saw-bcdfg-pool1] not in [pool1]; taint=acme.example/team=payments:NoSchedule, node.kubernetes.io/not-ready.")).
		To(Equal("In [0--saw-bcdfg-pool1] not in [REDACTED]; taint=REDACTED=REDACTED:NoSchedule, node.kubernetes.io/not-ready."))
}
