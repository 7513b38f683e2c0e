package invariant

import (
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

const zone = corev1.LabelTopologyZone

func requiring(key string, values ...string) func(*karpv1.NodePool) {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}
	}
}

func TestNothingWaitsInVain(t *testing.T) {
	// refused tells of a pod that Karpenter says it cannot serve, in a cloud with nodes of 2 CPUs in zones a and b.
	refused := func(before func(*story), edit func(*corev1.Pod), seen ...func(*Observation)) func(*story) {
		return func(s *story) {
			s.Offerings = func(string) []provider.Offering {
				return lo.Map([]string{"a", "b"}, func(name string, _ int) provider.Offering {
					return provider.Offering{Labels: map[string]string{zone: name, "gpu": ""}, Capacity: cpus("2"), Allocatable: cpus("2")}
				})
			}
			s.open()
			before(s)
			s.say(s.pending("web", edit), "FailedScheduling", "no")
			s.wait(time.Minute)
			o := s.observe("")
			for _, add := range seen {
				add(o)
			}
		}
	}
	nothing, plain := func(*story) {}, requesting("1")
	pool := func(edit func(*karpv1.NodePool)) func(*story) { return func(s *story) { s.open(edit) } }
	// peers runs a pod of the workload in each of the zones, and then confines the pool to zone a.
	peers := func(zones ...string) func(*story) {
		return func(s *story) {
			for _, name := range zones {
				s.bind(s.pending("web"), s.node(zone, name))
			}
			s.open(requiring(zone, "a"))
		}
	}
	web := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	byZone := []corev1.PodAffinityTerm{{TopologyKey: zone, LabelSelector: web}}
	spread := func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: zone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: web}}
	}
	apart := func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: byZone}}
	}
	together := func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: byZone}}
	}
	mounting := func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	}
	volumeIn := func(name string) func(*Observation) {
		return func(o *Observation) {
			claim, volume := corev1.PersistentVolumeClaim{ObjectMeta: named("data")}, corev1.PersistentVolume{ObjectMeta: named("disk")}
			claim.Namespace, claim.Spec.VolumeName, claim.Status.Phase = "default", "disk", corev1.ClaimBound
			volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
				{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: zone, Operator: corev1.NodeSelectorOpIn, Values: []string{name}}}},
			}}}
			o.Claims.Items, o.Volumes.Items = append(o.Claims.Items, claim), append(o.Volumes.Items, volume)
		}
	}
	ignored := func(before func(*story), length time.Duration) func(*story) {
		return func(s *story) {
			before(s)
			s.pending("web", requesting("64"))
			s.wait(length)
		}
	}
	open := func(s *story) { s.open() }
	orphaned := func(since time.Duration) func(*story) {
		return func(s *story) {
			h := s.node()
			old, pod := s.bind(s.pending("web"), s.node()), s.pending("web", together)
			s.say(pod, "FailedScheduling", "no")
			s.remove(old)
			s.wait(since)
			s.say(pod, "Nominated", "Pod should schedule on: nodeclaim/"+h.claim.Name+", node/"+h.node.Name)
			s.wait(time.Minute)
		}
	}
	detached := func(since time.Duration, edits ...func(*corev1.Pod)) func(*story) {
		return func(s *story) {
			h := s.node()
			attachment := &storagev1.VolumeAttachment{ObjectMeta: named("disk"), Spec: storagev1.VolumeAttachmentSpec{NodeName: h.node.Name}}
			s.see(attachment)
			pod := s.pending("web", edits...)
			s.say(pod, "FailedScheduling", "no")
			s.remove(attachment)
			s.wait(since)
			s.say(pod, "Nominated", "Pod should schedule on: nodeclaim/"+h.claim.Name+", node/"+h.node.Name)
			s.wait(time.Minute)
		}
	}
	atVolumeLimit := func(pod *corev1.Pod) { pod.Status.Conditions[0].Message = "1 node(s) exceed max volume count" }
	ephemeral := func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}}}
	}
	judgeCases(t, NothingWaitsInVain, []testCase{
		{"a pod that fits", "servable/other", refused(nothing, plain)},
		{"a pod that is too large", "", refused(nothing, requesting("3"))},
		{"a zone that the pool excludes", "", refused(pool(requiring(zone, "a")), selecting(zone, "b"))},
		{"a label that the pool can give", "servable", refused(pool(requiring("team", "x", "y")), selecting("team", "y"))},
		{"a label of the provider's that no offering has", "", refused(pool(requiring("gpu", "x")), plain)},
		{"a pool at its limit", "", refused(func(s *story) { s.node(); s.limit("cpu", 3) }, plain)},
		{"a pool with just enough room", "servable", refused(func(s *story) { s.node(); s.limit("cpu", 4) }, plain)},
		{"a static pool", "", refused(pool(func(pool *karpv1.NodePool) { pool.Spec.Replicas = new(int64(0)) }), plain)},
		{"a tainted pool", "", refused(pool(func(pool *karpv1.NodePool) {
			pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "team", Effect: corev1.TaintEffectNoSchedule}}
		}), plain)},
		{"room that a DaemonSet takes", "", refused(nothing, plain, func(o *Observation) {
			var set appsv1.DaemonSet
			set.Spec.Template.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": cpus("1500m")["cpu"]}}}}
			o.DaemonSets.Items = append(o.DaemonSets.Items, set)
		})},
		{"a spread with room", "servable/topology-spread", refused(peers("a", "b"), spread)},
		{"a spread that waits for a zone without nodes", "", refused(func(s *story) { peers("a")(s); s.open(requiring(zone, "a", "c")) }, spread)},
		{"a spread that waits for a zone which the pool rules out", "servable/topology-spread", refused(peers("a"), spread)},
		{"a zone that is free", "servable/pod-anti-affinity", refused(peers("b"), apart)},
		{"a zone that is taken", "", refused(peers("a"), apart)},
		{"company in reach", "servable/pod-affinity", refused(peers("a"), together)},
		{"company out of reach", "", refused(peers("b"), together)},
		{"a volume in reach", "servable/volume", refused(nothing, mounting, volumeIn("b"))},
		{"a volume out of reach", "", refused(nothing, mounting, volumeIn("c"))},
		{"a shortage that may be remembered", "", refused(func(s *story) {
			s.remove(s.inject(fault.Spec{Type: fault.InsufficientCapacity}))
			s.wait(2 * time.Minute)
		}, plain)},
		{"a node that is starting", "", refused(func(s *story) { s.claim() }, plain)},
		{"a pool that has had such a node", "servable", refused(func(s *story) { s.Offerings = nil; s.node() }, plain)},
		{"a pool of unknown nodes", "", refused(func(s *story) { s.Offerings = nil }, plain)},

		{"silence", "unexplained/other", ignored(open, time.Minute)},
		{"a reason that comes late", "unexplained/other", func(s *story) {
			ignored(open, time.Minute)(s)
			s.say(s.History.Pods().Last(), "FailedScheduling", "no")
		}},
		{"silence for one pass", "", ignored(open, 20*time.Second)},
		{"silence without a pool", "", ignored(nothing, time.Minute)},
		{"silence while Karpenter is down", "", ignored(func(s *story) { s.open(); s.mark(history.Mark{Kind: history.ControllerKilled}) }, time.Hour)},
		{"a nomination that the scheduler does not follow", "nominated/host-port", func(s *story) {
			h, pod := s.node(), s.pending("web")
			s.wait(2 * time.Minute)
			s.say(pod, "Nominated", "Pod should schedule on: nodeclaim/"+h.claim.Name+", node/"+h.node.Name)
			s.wait(time.Minute)
		}},
		{"a nomination that the scheduler has yet to try, since the pod's company left", "", orphaned(2 * time.Minute)},
		{"a nomination that it has tried since then", "nominated", orphaned(6 * time.Minute)},
		{"a pod with an ephemeral volume that it has yet to try, since another volume was detached", "", detached(2*time.Minute, ephemeral, atVolumeLimit)},
		{"such a pod that is refused for another reason", "nominated", detached(2*time.Minute, ephemeral)},
		{"such a pod that it has tried since then", "nominated", detached(6*time.Minute, ephemeral, atVolumeLimit)},
		{"a pod with a claim, which it tries at once", "nominated", detached(2*time.Minute, mounting, atVolumeLimit)},
	})
}
