package clustertest

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded/embeddedtest"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/kubelet"
)

// TestRealNodes is of the cloud as a rehearsal runs it.
func TestRealNodes(t *testing.T) {
	lo.Must0(fault.AddToScheme(scheme.Scheme))
	lo.Must0(instance.AddToScheme(scheme.Scheme))
	cluster := embeddedtest.Start(t, func(opts *embedded.Options) {
		opts.Settings, opts.RealNodes, opts.CloudArgs = settings, true, []string{"--zones=a,b,c"}
	})
	for name, body := range map[string]func(*fixture){"pressure": pressure, "brakes": brakes, "classes": storageClasses} {
		t.Run(name, func(t *testing.T) { body(newFixture(t, cluster, name)) })
	}
}

func pressure(s *fixture) {
	m := s.boot(1)[0]
	high := &schedulingv1.PriorityClass{Value: 1000}
	s.create(high)
	pod := func(class, request string) *corev1.Pod {
		return s.pod(m.node.Name, func(pod *corev1.Pod) {
			pod.Spec.PriorityClassName = class
			pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse(request)}
		})
	}
	critical, last, second, first := pod("system-node-critical", "0"), pod(high.Name, "1Mi"), pod("", "1Mi"), pod(high.Name, "0")
	s.until(3*time.Second, first, ready(first))
	evicted := func(pod *corev1.Pod) func() bool {
		return func() bool {
			return pod.Status.Phase == corev1.PodFailed && pod.Status.Reason == "Evicted" && !ready(pod)()
		}
	}

	full := s.inject(fault.Spec{Type: fault.DiskPressure}, m)
	for _, pod := range []*corev1.Pod{first, second, last} {
		s.Expect(s.until(15*time.Second, pod, evicted(pod))).To(BeNumerically(">", 5*time.Second), "one at a time, in this order")
	}
	s.Skip(s.t, 30*time.Second)
	s.until(0, critical, ready(critical))

	s.lift(full)
	lifted, late := s.Now(), pod("", "0")
	s.until(15*time.Second, late, evicted(late))
	s.Expect(late.Status.StartTime).To(BeNil())
	s.until(6*time.Minute, m.node, m.has(corev1.NodeDiskPressure, corev1.ConditionFalse))
	s.Expect(m.condition(corev1.NodeDiskPressure).LastTransitionTime.Time).To(BeTemporally("~", lifted.Add(5*time.Minute), 10*time.Second))
}

func brakes(s *fixture) {
	machines := s.boot(4)
	anchor := machine{node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: kubelet.Anchor}}}
	evicting := func() int {
		s.Skip(s.t, 2*time.Minute)
		return lo.CountBy(machines, func(m machine) bool {
			return s.exists(m.node) && lo.SomeBy(m.node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectNoExecute })
		})
	}
	heal := func(f *fault.Fault) {
		s.lift(f)
		s.Expect(evicting()).To(BeZero())
		s.until(0, anchor.node, anchor.has(corev1.NodeReady, corev1.ConditionTrue))
	}

	// Kubernetes may look between the first node's report and the third's, and then taints one.
	most := s.inject(fault.Spec{Type: fault.NotReady}, machines[:3]...)
	s.Expect(evicting()).To(BeNumerically("<=", 1), "most of a small zone is down")
	rest := s.inject(fault.Spec{Type: fault.HostFails}, machines[3])
	s.Expect(evicting()).To(Equal(4), "a whole zone is down, and the anchor is not")
	s.Expect(s.exists(machines[3].instance)).To(BeTrue(), "the cloud still lists an instance whose host is dead")
	s.lift(rest)
	heal(most)

	all := &fault.Fault{Spec: fault.Spec{Type: fault.Silent}}
	s.create(all)
	s.Expect(evicting()).To(BeZero(), "every node is down")
	for _, m := range append(machines, anchor) {
		s.until(0, m.node, m.has(corev1.NodeReady, corev1.ConditionUnknown))
	}
	s.until(0, all, func() bool { return all.Status.HitCount == 4 })
	heal(all)
}

func storageClasses(s *fixture) {
	m := s.boot(1)[0]
	claimOf := func(name string, class *storagev1.StorageClass) *corev1.PersistentVolumeClaim {
		claim := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
			Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: &class.Name, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
			},
		}
		s.create(claim)
		return claim
	}
	tiedTo := func(claim *corev1.PersistentVolumeClaim) string {
		s.until(30*time.Second, claim, func() bool { return claim.Status.Phase == corev1.ClaimBound })
		volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName}}
		if s.Expect(s.exists(volume)).To(BeTrue()); volume.Spec.NodeAffinity == nil {
			return ""
		}
		return volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0]
	}

	atOnce := &storagev1.StorageClass{Provisioner: s.cloud.Details.CSIDriver}
	s.create(atOnce)
	zones := func(template string) []string {
		return lo.Times(3, func(i int) string { return tiedTo(claimOf(fmt.Sprintf("%s-db-%d", template, i), atOnce)) })
	}
	s.Expect(zones("data")).To(And(ConsistOf("a", "b", "c"), Equal(zones("log"))))

	for class, place := range map[*storagev1.StorageClass]string{
		{Provisioner: s.cloud.Details.CSIDriver, Parameters: map[string]string{"zonal": "false"}}: "",
		{Provisioner: "shared.sawhorse.test"}:                                                     "",
		{Provisioner: "local.sawhorse.test"}:                                                      m.node.Name,
	} {
		class.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
		s.create(class)
		claim := claimOf("", class)
		pod := s.pod("", func(pod *corev1.Pod) {
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
			}}}
		})
		s.until(time.Minute, pod, ready(pod))
		s.Expect(tiedTo(claim)).To(Equal(place), class.Provisioner)
	}
	s.until(0, m.node, func() bool { return len(m.node.Status.VolumesAttached) == 1 })
}
