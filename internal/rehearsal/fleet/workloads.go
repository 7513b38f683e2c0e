package fleet

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

const (
	// WorkloadAnnotation holds the name of a pod's Workload. Selectors would not do, since they may overlap.
	WorkloadAnnotation = "sawhorse.test/workload"
	// originalAnnotation holds a digest of a pod before it was trimmed, so that any edit of it causes a rollout.
	originalAnnotation = "sawhorse.test/original"
	runSeconds         = "sawhorse.test/run-seconds"

	// These keep a slip of the finger from filling the memory.
	mostPods  = 20_000
	mostNodes = 5_000
)

// Workload is an object that has pods.
type Workload struct {
	// Name is as NameOf gives it.
	Name, Kind string
	// Replicas is how many pods it wants at once, if it is Measured. A Job wants no more than Completions in all.
	Replicas, Completions int
	Pod                   corev1.PodSpec
	// A pod turns Ready at ReadyAfter from its start, is available MinReady later, and ends at StopsAfter from its deletion.
	ReadyAfter, MinReady, StopsAfter time.Duration
}

// Measured reports whether it wants a number of pods that is known beforehand.
func (w *Workload) Measured() bool {
	return !slices.Contains([]string{"DaemonSet", "CronJob", "PodTemplate"}, w.Kind)
}

// Wants is how many pods should be Ready, after that many have succeeded.
func (w *Workload) Wants(succeeded int) int {
	if w.Kind == "Job" || w.Kind == "Pod" {
		return max(min(w.Replicas, w.Completions-succeeded), 0)
	}
	return w.Replicas
}

// trimPod leaves what the scheduler, Karpenter and admission go by. The rest is where placeholders and secrets are.
func (a *adapter) trimPod(owner *unstructured.Unstructured, pod fields) {
	original, spec := digest(fields{"metadata": pod["metadata"], "spec": pod["spec"]}), mappingAt(pod, "spec")
	trimAnnotations(mappingAt(pod, "metadata"))
	a.timePod(nameOf(owner), pod)
	put(pod, original, "metadata", "annotations", originalAnnotation)
	drop(spec, "imagePullSecrets", "hostAliases", "dnsConfig", "dnsPolicy", "hostname", "subdomain", "priority", "ephemeralContainers")
	for _, field := range []string{"schedulerName", "schedulingGates", "resourceClaims"} {
		if value := spec[field]; value != nil && value != corev1.DefaultSchedulerName {
			a.leaveOut("The field "+field+", which nothing here acts on", nameOf(owner))
		}
		drop(spec, field)
	}
	for _, container := range slices.Concat(mappingsAt(spec, "containers"), mappingsAt(spec, "initContainers")) {
		drop(container, "command", "args", "workingDir", "env", "envFrom", "volumeMounts", "volumeDevices", "imagePullPolicy",
			"lifecycle", "livenessProbe", "readinessProbe", "startupProbe")
		drop(mappingAt(container, "resources"), "claims")
		container["image"] = "never-pulled"
		container["ports"] = lo.ToAnySlice(lo.Filter(mappingsAt(container, "ports"), func(port fields, _ int) bool {
			return port["hostPort"] != nil || spec["hostNetwork"] == true
		}))
	}
	for _, volume := range mappingsAt(spec, "volumes") {
		if volume["hostPath"] != nil {
			volume["hostPath"] = fields{"path": "/"}
		} else if volume["persistentVolumeClaim"] == nil && volume["ephemeral"] == nil {
			drop(volume, lo.Without(lo.Keys(volume), "name")...) // which leaves an emptyDir
		}
	}
	a.notes.Ignored.Add("What is inside pods: no container runs, so of commands, probes and hooks only their sleeps and delays count")
}

// trimJob takes out what the API server generates, and refuses in a Job that was exported.
func trimJob(job fields) {
	if spec := mappingAt(job, "spec"); spec["manualSelector"] != true {
		drop(spec, "selector")
		drop(mappingAt(spec, "template", "metadata", "labels"), "controller-uid", "batch.kubernetes.io/controller-uid")
	}
}

func (a *adapter) adaptWorkload(d manifest.Document, object *Object, k kind) error {
	pod := mappingAt(d.Object, k.pod...)
	if mappingAt(pod, "spec") == nil {
		return d.Errorf(append(slices.Clone(k.pod), "spec"), "the %s has no pod; give the whole manifest, as for kubectl apply, and not a patch", object)
	}
	w := &Workload{Name: workloadName(object), Kind: k.Kind}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(mappingAt(pod, "spec"), &w.Pod); err != nil {
		return d.Errorf(k.pod, "%w", err)
	}
	object.Workload = w
	a.notePodLabels(object.GetNamespace(), pod)
	put(pod, w.Name, "metadata", "annotations", WorkloadAnnotation)
	spec := mappingAt(d.Object, "spec")
	w.noteTimes(spec, pod)
	count := func(field string, unset int) int {
		if number, set := spec[field].(int64); set {
			return int(number)
		}
		return unset
	}
	switch k.Kind {
	case "DaemonSet":
		keepOffAnchor(mappingAt(pod, "spec"))
	case "Pod":
		w.Replicas, w.Completions = 1, 1
	case "Job":
		if spec["suspend"] != true {
			w.Replicas = count("parallelism", 1)
		}
		w.Completions = count("completions", w.Replicas)
		if valueAt(pod, "metadata", "annotations", runSeconds) == nil {
			a.notes.Substituted.Add("%s runs for ever, since its pods have no annotation %s", w.Name, runSeconds)
			drop(spec, "activeDeadlineSeconds")
		}
	case "CronJob":
		if parallelism, _ := valueAt(spec, "jobTemplate", "spec", "parallelism").(int64); parallelism > mostPods {
			return tooMany(d, parallelism, "pods", mostPods, "spec", "jobTemplate", "spec", "parallelism")
		}
	case "PodTemplate":
	default:
		w.Replicas = count("replicas", 1)
	}
	if w.Replicas > mostPods {
		return tooMany(d, int64(w.Replicas), "pods", mostPods, "spec", "replicas")
	}
	return nil
}

func tooMany(d manifest.Document, count int64, what string, most int, path ...string) error {
	return d.Errorf(path, "%d %s are too many to rehearse; give at most %d", count, what, most)
}

// keepOffAnchor confines a DaemonSet to Karpenter's nodes. The cloud's anchor node has room for no pod.
func keepOffAnchor(spec fields) {
	path := []string{"affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"}
	terms := lo.CoalesceSliceOrEmpty(mappingsAt(spec, path...), []fields{{}})
	for _, term := range terms {
		term["matchExpressions"] = append(lo.ToAnySlice(mappingsAt(term, "matchExpressions")), fields{"key": karpv1.NodePoolLabelKey, "operator": "Exists"})
	}
	put(spec, lo.ToAnySlice(terms), path...)
}
