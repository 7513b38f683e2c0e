package rehearsal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
)

// revisions has, by the name of a workload's object, the ReplicaSet or ControllerRevision that its controller has made.
type revisions map[string]client.Object

// makeRevisions creates the workloads that roll out, with no pods. Their controllers would replace a pod that lacks the
// label of their revision, and only they know that.
func (d *driver) makeRevisions(ctx context.Context, workloads []*fleet.Object) (revisions, error) {
	for _, object := range workloads {
		if kind := object.GetKind(); kind == "Deployment" || kind == "StatefulSet" || kind == "DaemonSet" {
			empty := &fleet.Object{Unstructured: object.DeepCopy(), Place: object.Place}
			if kind != "DaemonSet" { // which has no node yet
				lo.Must0(unstructured.SetNestedField(empty.Object, int64(0), "spec", "replicas"))
			}
			if err := d.send(ctx, d.api, empty); err != nil {
				return nil, err
			}
		}
	}
	var replicaSets appsv1.ReplicaSetList
	var others appsv1.ControllerRevisionList
	err := cmp.Or(d.skip(ctx, 2*time.Second), d.api.List(ctx, &replicaSets), d.api.List(ctx, &others))
	made := revisions{}
	add := func(revision client.Object) {
		owner := lo.FromPtr(metav1.GetControllerOf(revision))
		made[fleet.NameOf(owner.Kind, revision.GetNamespace(), owner.Name)] = revision
	}
	for _, revision := range replicaSets.Items {
		add(&revision)
	}
	for _, revision := range others.Items {
		add(&revision)
	}
	return made, err
}

// adopt gives a workload its replicas back, and returns the metadata by which a pod is one of them.
func (r *restorer) adopt(ctx context.Context, workload *fleet.Object, revision client.Object) (metav1.ObjectMeta, error) {
	var pod metav1.ObjectMeta
	owner := workload.DeepCopy()
	patch := func(object client.Object, text string) error {
		return r.api.Patch(ctx, object, client.RawPatch(client.Merge.Type(), fmt.Appendf(nil, text, workload.Workload.Replicas)))
	}
	var err error
	if kind := owner.GetKind(); kind == "Deployment" || kind == "StatefulSet" {
		err = patch(owner, `{"spec": {"replicas": %d}}`)
	} else {
		err = r.api.Get(ctx, client.ObjectKeyFromObject(owner), owner)
	}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
	switch revision := revision.(type) {
	case *appsv1.ReplicaSet:
		// With the annotation at 0, its Deployment would take itself for being scaled, and never roll out.
		err = cmp.Or(err, patch(revision, `{"metadata": {"annotations": {"deployment.kubernetes.io/desired-replicas": null}}, "spec": {"replicas": %d}}`))
		pod.Labels = lo.PickByKeys(revision.Labels, []string{appsv1.DefaultDeploymentUniqueLabelKey})
		pod.OwnerReferences[0] = *metav1.NewControllerRef(revision, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
	case *appsv1.ControllerRevision:
		// A DaemonSet's pods have the label of its revision, and a StatefulSet's the name.
		pod.Labels = map[string]string{appsv1.ControllerRevisionHashLabelKey: cmp.Or(revision.Labels[appsv1.ControllerRevisionHashLabelKey], revision.Name)}
	}
	if owner.GetKind() == "Job" {
		pod.Finalizers = []string{batchv1.JobTrackingFinalizer}
	}
	return pod, err
}

// restorePods stores the running pods of one workload.
func (r *restorer) restorePods(ctx context.Context, workload *fleet.Object, revision client.Object, pods []*corev1.Pod) error {
	adopted, err := r.adopt(ctx, workload, revision)
	if err != nil {
		return err
	}
	// Admission costs more than all the rest, so it sees one pod of those that are alike.
	admitted := map[string]*corev1.Pod{}
	for _, pod := range pods {
		pod = pod.DeepCopy()
		node := pod.Spec.NodeName
		pod.Spec.NodeName = ""
		spec := string(lo.Must(json.Marshal(pod.Spec)))
		if admitted[spec] == nil {
			admitted[spec] = pod.DeepCopy()
			err = r.api.Create(ctx, admitted[spec], client.DryRunAll)
		}
		if apierrors.IsForbidden(err) {
			r.Notes.Warnings.Add("Running pods of %s are left out, and could not be made again: %v", workload.Workload.Name, err)
			return nil
		}
		invalid := validation.ValidateObjectMeta(&pod.ObjectMeta, true, validation.NameIsDNSSubdomain, field.NewPath("metadata")).ToAggregate()
		if err = cmp.Or(err, error(invalid)); err != nil {
			return fmt.Errorf("the cluster refuses the pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
		pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
		pod.UID, pod.Generation, pod.CreationTimestamp = uuid.NewUUID(), 1, r.notLater(pod.CreationTimestamp)
		pod.Labels, pod.OwnerReferences, pod.Finalizers = lo.Assign(pod.Labels, adopted.Labels), adopted.OwnerReferences, adopted.Finalizers
		pod.Spec = admitted[spec].Spec
		pod.Spec.NodeName, pod.Status.QOSClass = node, admitted[spec].Status.QOSClass
		r.markReady(pod)
		if err := r.put(path.Join("pods", pod.Namespace, pod.Name), lo.Must(json.Marshal(pod))); err != nil {
			return err
		}
	}
	return nil
}

// markReady makes a pod one that is past its readiness delay, and has been Ready for long enough to count as available.
func (r *restorer) markReady(pod *corev1.Pod) {
	started := metav1.NewTime(lo.Earliest(lo.FromPtrOr(pod.Status.StartTime, pod.CreationTimestamp).Time, r.cluster.Now()))
	ready := metav1.NewTime(lo.Earliest(started.Time, r.cluster.Now().Add(-time.Hour)))
	delete(pod.Annotations, "sawhorse.test/ready-seconds")
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &started, QOSClass: pod.Status.QOSClass}
	for _, condition := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: ready})
	}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: ready}},
		})
	}
}
