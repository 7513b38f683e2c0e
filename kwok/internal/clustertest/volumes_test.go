package clustertest

import (
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
)

func volumes(s *fixture) {
	zone := s.cloud.Zones[2]
	class := &storagev1.StorageClass{
		Provisioner: s.cloud.Details.CSIDriver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		AllowedTopologies: []corev1.TopologySelectorTerm{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{
			{Key: corev1.LabelTopologyZone, Values: []string{zone}},
		}}},
	}
	s.create(class)
	pool := s.pool()
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class.Name, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}
	s.create(claim)
	pod := s.pod("", func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
		}}}
	})
	s.until(time.Minute, pod, ready(pod))
	m := s.machinesOf(pool, 1)[0]
	s.Expect(m.node.Labels).To(HaveKeyWithValue(corev1.LabelTopologyZone, zone))
	s.Expect(m.node.Status.VolumesAttached).To(HaveLen(1))
	s.Expect(m.node.Status.VolumesInUse).To(ConsistOf(m.node.Status.VolumesAttached[0].Name))
	csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: m.node.Name}}
	s.until(0, csiNode, func() bool { return int(*csiNode.Spec.Drivers[0].Allocatable.Count) == s.cloud.Details.VolumeLimit })

	stuck := s.inject(fault.Spec{Type: fault.StuckVolume}, m)
	s.delete(m.claim)
	s.Skip(s.t, 30*time.Second)
	s.until(0, m.claim, func() bool {
		return m.is(karpv1.ConditionTypeDrained)() && lo.FromPtr(m.claim.StatusConditions().Get(karpv1.ConditionTypeVolumesDetached)).Reason == "AwaitingVolumeDetachment"
	})
	s.lift(stuck)
	s.untilGone(15*time.Second, m.claim)

	s.Expect(s.exists(claim)).To(BeTrue())
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName}}
	s.Expect(s.exists(volume)).To(BeTrue())
	s.delete(claim)
	s.untilGone(20*time.Second, volume)
}
