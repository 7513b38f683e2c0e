package fleet

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// ownerLabel is the selector of an owner that cannot keep the one that it had.
const ownerLabel = "sawhorse.test/owner"

// takePods sets aside the pods that run under an owner, by the name of their workload, and returns the other documents.
// They include a workload for each owner that is not among them, or is of a kind that does not run here.
func (a *adapter) takePods(documents []manifest.Document) (rest []manifest.Document) {
	nodes := lo.KeyBy(a.Running.Nodes, (*RunningNode).GetName)
	workloads := lo.FilterSliceToMap(documents, func(d manifest.Document) (string, manifest.Document, bool) {
		return nameOf(d.Unstructured), d, rank(d.Unstructured) >= 0 || d.GetKind() == "Rollout"
	})
	a.runningPods = map[string][]manifest.Document{}
	orphans := map[string][]manifest.Document{}
	for _, d := range documents {
		owner, placed := metav1.GetControllerOf(d), nodes[textAt(d.Object, "spec", "nodeName")] != nil
		switch {
		case Finished(d.Unstructured):
		case d.GetKind() != "Pod":
			rest = append(rest, d)
		case owner == nil || owner.Kind == "Node": // which is a static pod's
			if rest = append(rest, d); placed {
				a.runningPods[nameOf(d.Unstructured)] = nil // it is applied like any object, and names its node
			} else {
				drop(mappingAt(d.Object, "spec"), "nodeName")
			}
		default:
			workload, found := workloadOf(d, owner, workloads)
			if !found {
				name := NameOf(owner.Kind, d.GetNamespace(), owner.Name)
				orphans[name] = append(orphans[name], d)
			} else if placed {
				a.runningPods[nameOf(workload.Unstructured)] = append(a.runningPods[nameOf(workload.Unstructured)], d)
			}
		}
	}
	for name, pods := range a.runningPods {
		if len(pods) > 0 {
			prepareOwner(workloads[name], pods)
		}
	}
	for _, owner := range slices.Sorted(maps.Keys(orphans)) {
		for _, pods := range lo.PartitionBy(orphans[owner], func(pod manifest.Document) string { return strings.Join(claimNames(pod), " ") }) {
			made := ownerFor(pods)
			rest = append(rest, made)
			a.runningPods[nameOf(made.Unstructured)] = lo.Filter(pods, func(pod manifest.Document, _ int) bool { return nodes[textAt(pod.Object, "spec", "nodeName")] != nil })
			a.notes.Substituted.Add("Pods of %s run under the %s", owner, nameOf(made.Unstructured))
		}
	}
	return rest
}

// Finished reports whether an object is a pod that has ended or is being deleted, or a Job that has ended.
func Finished(object *unstructured.Unstructured) bool {
	if object.GetKind() == "Pod" {
		phase := corev1.PodPhase(textAt(object.Object, "status", "phase"))
		return phase == corev1.PodSucceeded || phase == corev1.PodFailed || object.GetDeletionTimestamp() != nil
	}
	return object.GetKind() == "Job" && lo.SomeBy(mappingsAt(object.Object, "status", "conditions"), func(condition fields) bool {
		return condition["status"] == "True" && (condition["type"] == "Complete" || condition["type"] == "Failed")
	})
}

// workloadOf needs no ReplicaSet to find a pod's Deployment, since that is named after it and its template.
func workloadOf(pod manifest.Document, owner *metav1.OwnerReference, workloads map[string]manifest.Document) (manifest.Document, bool) {
	for kind, label := range map[string]string{"Deployment": appsv1.DefaultDeploymentUniqueLabelKey, "Rollout": "rollouts-pod-template-hash"} {
		name, hashed := strings.CutSuffix(owner.Name, "-"+pod.GetLabels()[label])
		if workload, found := workloads[NameOf(kind, pod.GetNamespace(), name)]; found && hashed && owner.Kind == "ReplicaSet" {
			return workload, true
		}
	}
	workload, found := workloads[NameOf(owner.Kind, pod.GetNamespace(), owner.Name)]
	// Some operators have a StatefulSet or DaemonSet of their own, in another group.
	return workload, found && workload.GetAPIVersion() == owner.APIVersion
}

// prepareOwner sees to it that a workload runs, whatever made it, and will adopt its pods.
func prepareOwner(workload manifest.Document, pods []manifest.Document) {
	workload.SetOwnerReferences(nil)
	drop(mappingAt(workload.Object, "metadata", "annotations"), "helm.sh/hook")
	spec := mappingAt(workload.Object, "spec")
	drop(spec, "paused")
	if workload.GetKind() != "Job" {
		return
	}
	// Its selector holds its UID, which will be another.
	put(workload.Object, true, "spec", "manualSelector")
	selectByOwner(workload, pods)
	drop(spec, "completionMode", "backoffLimitPerIndex", "maxFailedIndexes", "successPolicy", "podFailurePolicy")
	if completions, set := spec["completions"].(int64); set {
		succeeded, _ := valueAt(workload.Object, "status", "succeeded").(int64)
		spec["completions"] = max(completions-succeeded, int64(len(pods)))
	}
}

func selectByOwner(workload manifest.Document, pods []manifest.Document) {
	id := digest(nameOf(workload.Unstructured))
	put(workload.Object, fields{"matchLabels": fields{ownerLabel: id}}, "spec", "selector")
	put(workload.Object, id, "spec", "template", "metadata", "labels", ownerLabel)
	for _, pod := range pods {
		put(pod.Object, id, "metadata", "labels", ownerLabel)
	}
}

// ownerFor returns a workload that keeps up pods like these, which have one owner and the same claims.
func ownerFor(pods []manifest.Document) manifest.Document {
	made, first := pods[0], pods[0].DeepCopy()
	owner, spec := metav1.GetControllerOf(first), mappingAt(first.Object, "spec")
	drop(spec, "nodeName", "restartPolicy", "activeDeadlineSeconds", "overhead", "preemptionPolicy")
	switch {
	case owner.Kind == "DaemonSet":
		made.Unstructured = blank("DaemonSet", first.GetNamespace(), owner.Name)
		drop(mappingAt(spec, "affinity"), "nodeAffinity") // which names the pod's own node
	case len(claimNames(made)) > 0:
		made.Unstructured = blank("ReplicaSet", first.GetNamespace(), first.GetName())
	default:
		made.Unstructured = blank("ReplicaSet", first.GetNamespace(), owner.Name)
	}
	if owner.Kind != "DaemonSet" {
		put(made.Object, int64(len(pods)), "spec", "replicas")
	}
	put(made.Object, fields{"metadata": lo.PickByKeys(mappingAt(first.Object, "metadata"), []string{"labels", "annotations"}), "spec": spec}, "spec", "template")
	selectByOwner(made, pods)
	return made
}

func claimNames(pod manifest.Document) []string {
	return lo.Compact(lo.Map(mappingsAt(pod.Object, "spec", "volumes"), func(volume fields, _ int) string {
		return textAt(volume, "persistentVolumeClaim", "claimName")
	}))
}

// runs reports whether a workload has pods on the nodes with which the rehearsal begins.
func (a *adapter) runs(workload *Object) bool {
	return lo.HasKey(a.runningPods, workload.Workload.Name)
}

// placePods adapts the pods that were set aside, once the first batch is complete.
func (a *adapter) placePods() error {
	nodes := lo.KeyBy(a.Running.Nodes, (*RunningNode).GetName)
	var unready, resized []string
	for _, owner := range slices.Clone(a.Batches[0]) {
		if owner.Workload == nil {
			continue
		}
		if owner.Workload.Kind == "Pod" && a.runs(owner) {
			a.bindClaims(owner.GetNamespace(), &owner.Workload.Pod)
		}
		for _, d := range a.runningPods[owner.Workload.Name] {
			pod, err := a.adaptRunningPod(d, owner.Workload)
			if err != nil {
				return err
			}
			requests := resources.RequestsForPods(pod)
			if node := nodes[pod.Spec.NodeName]; owner.Workload.Kind == "DaemonSet" && node.Claim == nil {
				// DaemonSets run only on Karpenter's nodes here, but what they take is still taken.
				node.Status.Allocatable = resources.Subtract(node.Status.Allocatable, requests)
				continue
			}
			if !history.Serving(pod) {
				unready = append(unready, pod.Namespace+"/"+pod.Name)
			}
			if !equality.Semantic.DeepEqual(requests, resources.RequestsForPods(&corev1.Pod{Spec: owner.Workload.Pod})) {
				resized = append(resized, owner.Workload.Name)
			}
			a.Running.Pods = append(a.Running.Pods, pod)
		}
	}
	a.warnOf(unready, "These pods were not Ready, but begin Ready, so their PDBs may allow more than in your cluster")
	a.warnOf(slices.Sorted(slices.Values(lo.Uniq(resized))),
		"The pods of these ask for other resources than their template, as after a webhook or in a rollout; new pods follow the template")
	if len(a.Running.Nodes) > 0 {
		others := lo.CountBy(a.Running.Nodes, func(node *RunningNode) bool { return node.Claim == nil })
		a.notes.Substituted.Add("The cluster begins with the nodes in the files and their pods; Karpenter manages %d of the %d", len(nodes)-others, len(nodes))
	}
	return nil
}

// adaptRunningPod keeps a pod's age and status, which adapt leaves out of what is to be applied.
func (a *adapter) adaptRunningPod(d manifest.Document, workload *Workload) (*corev1.Pod, error) {
	pod, err := decoded[corev1.Pod](d)
	if err != nil {
		return nil, err
	}
	d.SetOwnerReferences(nil)
	drop(mappingAt(d.Object, "metadata", "annotations"), "helm.sh/hook")
	drop(mappingAt(d.Object, "spec"), "overhead", "preemptionPolicy") // admission fills these in, and refuses others
	for _, volume := range mappingsAt(d.Object, "spec", "volumes") {
		if volume["ephemeral"] != nil { // whose claim exists, and is not the new pod's
			volume["persistentVolumeClaim"] = fields{"claimName": d.GetName() + "-" + textAt(volume, "name")}
			drop(volume, "ephemeral")
		}
	}
	// Pods that differ in nothing that counts are restored much faster.
	claims := lo.Filter(mappingsAt(d.Object, "spec", "volumes"), func(volume fields, _ int) bool { return volume["persistentVolumeClaim"] != nil })
	put(d.Object, lo.ToAnySlice(claims), "spec", "volumes")
	if workload.Kind == "DaemonSet" {
		drop(mappingAt(d.Object, "spec", "affinity"), "nodeAffinity") // which names the pod's own node
	}
	object, err := a.adapt(d)
	if object == nil || err != nil {
		return nil, err
	}
	a.completePod(0, object)
	a.completeStorage(0, object)
	a.bindClaims(pod.Namespace, &object.Workload.Pod)
	adapted := &corev1.Pod{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, adapted); err != nil {
		return nil, d.Errorf(nil, "%w", err)
	}
	adapted.CreationTimestamp, adapted.Status, adapted.Annotations[WorkloadAnnotation] = pod.CreationTimestamp, pod.Status, workload.Name
	return adapted, nil
}

// bindClaims does for the claims that have no volume what the scheduler would have done before placing the pod.
func (a *adapter) bindClaims(namespace string, pod *corev1.PodSpec) {
	for _, volume := range pod.Volumes {
		claim := a.known[NameOf("PersistentVolumeClaim", namespace, lo.FromPtr(volume.PersistentVolumeClaim).ClaimName)]
		if claim != nil && pod.NodeName != "" && textAt(claim.Object, "spec", "volumeName") == "" {
			put(claim.Object, pod.NodeName, "metadata", "annotations", "volume.kubernetes.io/selected-node")
		}
	}
}
