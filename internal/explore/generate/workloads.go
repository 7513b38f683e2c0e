package generate

import (
	"fmt"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	buffers "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
)

const (
	// appLabel is a workload's own, and several share a value of tierLabel.
	appLabel  = "app"
	tierLabel = "tier"
	// otherNamespace is the one besides default.
	otherNamespace = "other"
)

var workloadKinds = []string{"Deployment", "StatefulSet", "Job", "Pod", "DaemonSet"}

func (g *generator) namespace() string {
	if !g.on("namespaces") || g.chance(0.5) {
		return metav1.NamespaceDefault
	}
	g.add(manifest(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: otherNamespace, Labels: map[string]string{teamLabel: "blue"}}}))
	return otherNamespace
}

// workload returns one, and its PDB if it has one. What its pods name, such as a StorageClass, is added to the case.
func (g *generator) workload() []cases.Object {
	meta := metav1.ObjectMeta{Namespace: g.namespace()}
	meta.Name = g.freeName(meta.Namespace, workloadKinds, "web", "api", "db")
	pod, selector := g.pod(meta, pick(g, "100m", "400m", "700m", "900m", "900m", "1500m", "1800m")), selectApp(meta.Name)
	g.constrain(&pod)
	replicas := pick[int32](g, 1, 2, 2, 3, 3, 4, 5)
	if g.uses("devices") && g.details.AttachDevices != nil {
		g.claimDevices(&pod, meta.Namespace)
	}
	var made cases.Object
	switch volumes := g.uses("volumes"); {
	case volumes && g.chance(0.4), g.uses("stateful sets"):
		set := &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Replicas: &replicas, Selector: selector, Template: pod, PodManagementPolicy: pick(g, appsv1.ParallelPodManagement, appsv1.ParallelPodManagement, ""),
		}}
		if volumes {
			set.Spec.VolumeClaimTemplates = g.claimTemplates()
		}
		made = manifest(set)
	case volumes:
		if shareable := g.mount(&pod, meta); !shareable {
			replicas = 1
		}
		fallthrough
	default:
		made = g.stateless(meta, pod, replicas)
	}
	if g.uses("PDBs") {
		return []cases.Object{made, g.budget(meta)}
	}
	return []cases.Object{made}
}

func (g *generator) stateless(meta metav1.ObjectMeta, pod corev1.PodTemplateSpec, replicas int32) cases.Object {
	switch {
	case g.uses("jobs"):
		pod.Spec.RestartPolicy, pod.Annotations["sawhorse.test/run-seconds"] = corev1.RestartPolicyNever, pick(g, "20", "100")
		return manifest(&batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: &replicas, Completions: &replicas, Template: pod}})
	case g.uses("bare pods"):
		meta.Labels, meta.Annotations = pod.Labels, pod.Annotations
		if g.chance(0.4) {
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
		}
		return manifest(&corev1.Pod{ObjectMeta: meta, Spec: pod.Spec})
	}
	return manifest(&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: selectApp(meta.Name), Template: pod}})
}

func selectApp(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: name}}
}

// pod has all that is not about where it runs.
func (g *generator) pod(meta metav1.ObjectMeta, cpu string) corev1.PodTemplateSpec {
	pod := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{appLabel: meta.Name}, Annotations: map[string]string{}}}
	if g.on("shared labels") {
		pod.Labels[tierLabel] = pick(g, "front", "front", "back")
	}
	g.request(&pod.Spec, cpu)
	if g.uses("do not disrupt") {
		pod.Annotations[karpv1.DoNotDisruptAnnotationKey] = pick(g, "true", "true", "3m")
	}
	if g.on("unready pods") && g.chance(0.4) {
		pod.Labels["kwok.x-k8s.io/stage"] = "unhealthy"
	}
	if g.uses("deletion costs") {
		pod.Annotations[corev1.PodDeletionCost] = pick(g, "-2147483647", "-1", "100", "2147483647")
	}
	if g.uses("slow pods") {
		pod.Annotations[pick(g, "sawhorse.test/shutdown-seconds", "sawhorse.test/ready-seconds")] = pick(g, "20", "70")
		pod.Spec.TerminationGracePeriodSeconds = new(pick[int64](g, 0, 30, 90))
	} else if g.chance(0.4) { // real pods seldom stop at once
		pod.Annotations["sawhorse.test/shutdown-seconds"] = "10"
	}
	if g.uses("priorities") {
		pod.Spec.PriorityClassName = pick(g, "high", "high", "system-cluster-critical", "system-node-critical")
		if pod.Spec.PriorityClassName == "high" {
			g.add(manifest(&schedulingv1.PriorityClass{
				ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 1000, PreemptionPolicy: new(pick(g, corev1.PreemptNever, corev1.PreemptLowerPriority)),
			}))
		}
	}
	return pod
}

func container(name, cpu string) corev1.Container {
	return corev1.Container{Name: name, Image: "registry.k8s.io/pause:3.10", Resources: corev1.ResourceRequirements{Requests: resources(corev1.ResourceCPU, cpu)}}
}

// request gives a pod its containers, and all that it takes of a node.
func (g *generator) request(pod *corev1.PodSpec, cpu string) {
	app := container("app", cpu)
	if g.uses("memory") {
		app.Resources.Requests = lo.Assign(app.Resources.Requests, pick(g,
			resources(corev1.ResourceMemory, pick(g, "1Gi", "3Gi", "6Gi")), resources(corev1.ResourceEphemeralStorage, pick(g, "1Gi", "12Gi"))))
	}
	if g.uses("limits only") {
		app.Resources = corev1.ResourceRequirements{Limits: app.Resources.Requests}
	}
	if g.on("GPUs") && g.chance(0.4) {
		app.Resources.Limits = lo.Assign(app.Resources.Limits, resources(g.details.ExtendedResource, "1"))
	} else if g.on("overlays") && g.chance(0.2) {
		app.Resources.Limits = lo.Assign(app.Resources.Limits, resources(widget, "1"))
	}
	if g.uses("ports") {
		app.Ports = g.ports()
	}
	pod.Containers = []corev1.Container{app}
	if g.uses("sidecars") {
		for i := range 1 + g.IntN(2) {
			extra := container(fmt.Sprint("init-", i+1), pick(g, "100m", "500m", "1100m"))
			if g.chance(0.6) {
				extra.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			}
			if g.on("ports") && len(app.Ports) == 0 && i == 0 {
				extra.Ports = g.ports()
			}
			pod.InitContainers = append(pod.InitContainers, extra)
		}
	} else if g.uses("pod resources") { // which may not be less than the containers'
		pod.Resources = &corev1.ResourceRequirements{Requests: resources(corev1.ResourceCPU, pick(g, "1800m", "2500m"))}
	}
	if g.uses("overhead") {
		pod.RuntimeClassName = new("sandboxed")
		g.add(manifest(&nodev1.RuntimeClass{
			ObjectMeta: metav1.ObjectMeta{Name: "sandboxed"}, Handler: "sandboxed", Overhead: &nodev1.Overhead{PodFixed: resources(corev1.ResourceCPU, "300m")},
		}))
	}
}

func (g *generator) ports() []corev1.ContainerPort {
	port := pick[int32](g, 80, 80, 443)
	return []corev1.ContainerPort{{
		ContainerPort: port, HostPort: port, HostIP: pick(g, "", "", "0.0.0.0", "10.0.0.1", "10.0.0.2"), Protocol: pick(g, "", "", corev1.ProtocolUDP),
	}}
}

func (g *generator) daemonSet() cases.Object {
	meta := metav1.ObjectMeta{Namespace: g.namespace()}
	meta.Name = g.freeName(meta.Namespace, workloadKinds, "agent", "logs")
	pod := g.pod(meta, pick(g, "100m", "300m", "600m"))
	g.selectNodes(&pod.Spec)
	if g.chance(0.3) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if g.on("limit range") && g.chance(0.5) {
		pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{}
	}
	return manifest(&appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selectApp(meta.Name), Template: pod}})
}

func (g *generator) budget(workload metav1.ObjectMeta) cases.Object {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: workload.Namespace, Name: g.freeName(workload.Namespace, []string{"PodDisruptionBudget"}, workload.Name)},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: g.podSelector(workload.Name)},
	}
	amount := pick(g, intstr.FromInt32(0), intstr.FromInt32(1), intstr.FromInt32(1), intstr.FromString("50%"), intstr.FromString("100%"))
	if g.chance(0.5) {
		budget.Spec.MinAvailable = &amount
	} else {
		budget.Spec.MaxUnavailable = &amount
	}
	if g.on("unready pods") && g.chance(0.6) {
		budget.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	return manifest(budget)
}

// addSurroundings adds what is neither a pool nor a workload.
func (g *generator) addSurroundings() {
	for range 2 {
		if g.uses("daemon sets") {
			g.add(g.daemonSet())
		}
		if g.uses("overlays") {
			g.add(g.overlay())
		}
		if g.uses("own nodes") {
			g.add(g.ownNode())
		}
	}
	if g.on("limit range") {
		defaults := corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, DefaultRequest: pick(g, resources(corev1.ResourceCPU, "600m"), resources(corev1.ResourceMemory, "1500Mi"))}
		g.add(manifest(&corev1.LimitRange{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "defaults"}, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{defaults}},
		}))
	}
	if g.uses("buffers") {
		g.add(g.buffer())
	}
}

// ownNode is one that Karpenter does not manage. It takes pods, and counts as a domain for those that spread.
func (g *generator) ownNode() cases.Object {
	name := g.freeName("", []string{"Node"}, "own")
	node := manifest(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			"kwok.x-k8s.io/node": "fake", corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: karpv1.ArchitectureAmd64,
			corev1.LabelTopologyZone: pick(g, g.zones[0], g.zones[1], "elsewhere"),
		}},
		Spec: corev1.NodeSpec{Taints: g.taints(), Unschedulable: g.chance(0.15)},
	})
	room := func() map[string]any { return map[string]any{"cpu": "2", "memory": "8Gi", "pods": "10"} }
	node.Object["status"] = map[string]any{"capacity": room(), "allocatable": room()}
	return node
}

func (g *generator) buffer() cases.Object {
	g.gate("CapacityBuffer")
	meta := metav1.ObjectMeta{Namespace: g.namespace()}
	meta.Name = g.freeName(meta.Namespace, []string{"CapacityBuffer", "PodTemplate"}, "headroom")
	buffer := &buffers.CapacityBuffer{ObjectMeta: meta}
	deployments := lo.Filter(g.live("Deployment"), func(o cases.Object, _ int) bool { return o.GetNamespace() == meta.Namespace })
	if len(deployments) > 0 && g.chance(0.5) {
		buffer.Spec.ScalableRef = &buffers.ScalableRef{APIGroup: appsv1.GroupName, Kind: "Deployment", Name: pick(g, deployments...).GetName()}
		buffer.Spec.Percentage = new(pick[int32](g, 20, 100))
		return manifest(buffer)
	}
	pod := g.pod(meta, pick(g, "400m", "1500m"))
	g.constrain(&pod)
	g.add(manifest(&corev1.PodTemplate{ObjectMeta: meta, Template: pod}))
	buffer.Spec.PodTemplateRef, buffer.Spec.Replicas = &buffers.LocalObjectRef{Name: meta.Name}, new(pick[int32](g, 1, 2, 3))
	return manifest(buffer)
}
