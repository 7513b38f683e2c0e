package rehearsal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// restore brings back the nodes and pods of a live cluster, if the files have any, for the workloads to adopt once they
// are applied. It kills Karpenter, so that nothing changes before the scenario begins.
func (d *driver) restore(ctx context.Context) error {
	running := d.fleet.Running
	if len(running.Nodes) == 0 {
		return nil
	}
	fmt.Fprintf(d.progress, "Restoring %s and %s\n", report.Count(len(running.Nodes), "node"), report.Count(len(running.Pods), "pod"))
	d.mark(history.Mark{Kind: history.ControllerKilled})
	if err := d.cluster.Kill(ctx); err != nil {
		return err
	}
	for _, object := range d.fleet.Batches[0] {
		if object.Workload == nil && !object.RunsPods() {
			if err := d.apply(ctx, object); err != nil {
				return err
			}
		}
	}
	return d.restoreRunning(ctx, running)
}

// resume starts Karpenter again, if restore has killed it.
func (d *driver) resume(ctx context.Context) error {
	if len(d.fleet.Running.Nodes) == 0 {
		return nil
	}
	d.mark(history.Mark{Kind: history.ControllerStarted, Settings: &d.Settings})
	if err := cmp.Or(d.cluster.Start(ctx, d.Settings), d.skip(ctx, time.Second)); err != nil {
		return err
	}
	// A Karpenter that starts takes every pod for a new one, which would make consolidateAfter begin again.
	for _, node := range d.fleet.Running.Nodes {
		if node.Claim == nil || node.Claim.Status.LastPodEventTime.IsZero() {
			continue
		}
		patch := fmt.Appendf(nil, `{"status": {"lastPodEventTime": %q}}`, d.notLater(node.Claim.Status.LastPodEventTime).UTC().Format(time.RFC3339))
		claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: node.Claim.Name}}
		if err := d.api.Status().Patch(ctx, claim, client.RawPatch(client.Merge.Type(), patch)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// notLater keeps a time from being in the future of a scenario that begins before the snapshot was taken.
func (d *driver) notLater(at metav1.Time) metav1.Time {
	return metav1.NewTime(lo.Earliest(lo.CoalesceOrEmpty(at.Time, d.Start), d.Start))
}

func (d *driver) restoreRunning(ctx context.Context, running fleet.Running) error {
	revisions, err := d.revisionLabels(ctx)
	if err != nil {
		return err
	}
	for _, node := range running.Nodes {
		if err := d.restoreNode(ctx, node.Node.DeepCopy(), node.Claim.DeepCopy()); err != nil {
			return fmt.Errorf("the cluster refuses the node %s: %w", node.Name, err)
		}
	}
	for i, pod := range running.Pods {
		pod = pod.DeepCopy()
		pod.Labels = lo.Assign(pod.Labels, revisions[pod.Annotations[fleet.WorkloadAnnotation]])
		if err := d.restorePod(ctx, pod); apierrors.IsForbidden(err) {
			d.Notes.Warnings.Add("The running pod %s/%s is left out, and could not be made again: %v", pod.Namespace, pod.Name, err)
		} else if err != nil {
			return fmt.Errorf("the cluster refuses the pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
		if (i+1)%1000 == 0 {
			fmt.Fprintf(d.progress, "Restored %d pods\n", i+1)
		}
	}
	return d.skip(ctx, time.Second) // so that every controller has seen them
}

// revisionLabels returns, by workload, the label without which its controller would replace a pod as out of date. It
// learns that from the controller, by creating the workload with no pods and deleting it again.
func (d *driver) revisionLabels(ctx context.Context) (map[string]map[string]string, error) {
	var trials []*fleet.Object
	for _, object := range d.fleet.Batches[0] {
		if kind := object.GetKind(); kind == "Deployment" || kind == "StatefulSet" || kind == "DaemonSet" {
			trial := &fleet.Object{Unstructured: object.DeepCopy(), Place: object.Place, Workload: object.Workload}
			if trials = append(trials, trial); kind != "DaemonSet" { // which has no node yet
				lo.Must0(unstructured.SetNestedField(trial.Object, int64(0), "spec", "replicas"))
			}
			if err := d.send(ctx, d.api, trial); err != nil {
				return nil, err
			}
		}
	}
	var replicaSets appsv1.ReplicaSetList
	var revisions appsv1.ControllerRevisionList
	if err := cmp.Or(d.skip(ctx, 2*time.Second), d.api.List(ctx, &replicaSets), d.api.List(ctx, &revisions)); err != nil {
		return nil, err
	}
	byOwner := map[string]map[string]string{}
	ownerOf := func(object metav1.Object) string {
		owner := lo.FromPtr(metav1.GetControllerOf(object))
		return fleet.NameOf(owner.Kind, object.GetNamespace(), owner.Name)
	}
	for _, set := range replicaSets.Items {
		byOwner[ownerOf(&set)] = lo.PickByKeys(set.Labels, []string{appsv1.DefaultDeploymentUniqueLabelKey})
	}
	for _, revision := range revisions.Items {
		// A DaemonSet's pods have the label of its revision, and a StatefulSet's the name.
		label := appsv1.ControllerRevisionHashLabelKey
		byOwner[ownerOf(&revision)] = map[string]string{label: cmp.Or(revision.Labels[label], revision.Name)}
	}
	labels := map[string]map[string]string{}
	for _, trial := range trials {
		labels[trial.Workload.Name] = byOwner[fleet.NameOf(trial.GetKind(), trial.GetNamespace(), trial.GetName())]
		if err := d.api.Delete(ctx, trial.Unstructured); err != nil {
			return nil, err
		}
	}
	// The garbage collector would do this too, but a ReplicaSet that it had not yet reached would delete the pods.
	for _, set := range replicaSets.Items {
		if err := d.api.Delete(ctx, &set); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	return labels, d.skip(ctx, 2*time.Second)
}

func (d *driver) restoreNode(ctx context.Context, node *corev1.Node, claim *karpv1.NodeClaim) error {
	node.Labels = lo.Assign(node.Labels, map[string]string{"kwok.x-k8s.io/node": "fake"})
	node.Annotations = lo.Assign(node.Annotations, map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"})
	node.Status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
		LastHeartbeatTime: metav1.NewTime(d.cluster.Now()), LastTransitionTime: metav1.NewTime(lo.Earliest(d.notLater(node.CreationTimestamp).Time, d.cluster.Now())),
	}}
	if claim != nil {
		if err := d.restoreClaim(ctx, node, claim); err != nil {
			return err
		}
	}
	return d.store(ctx, "minions", node) // which is what etcd calls Nodes
}

// restoreClaim stores a NodeClaim and its instance, and does to the Node what registering it would.
func (d *driver) restoreClaim(ctx context.Context, node *corev1.Node, claim *karpv1.NodeClaim) error {
	pool, class := &karpv1.NodePool{}, &kwokv1.KWOKNodeClass{}
	if err := d.api.Get(ctx, client.ObjectKey{Name: claim.Labels[karpv1.NodePoolLabelKey]}, pool); err != nil {
		return err
	}
	claim.Spec.NodeClassRef = pool.Spec.Template.Spec.NodeClassRef
	if err := d.api.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, class); err != nil {
		return err
	}
	claim.Labels[karpv1.NodeClassLabelKey(claim.Spec.NodeClassRef.GroupKind())] = class.Name
	instanceType, price := d.instanceTypes.Running(claim)
	claim.Labels[kwokv1.NodeViewerLabelKey] = fmt.Sprintf("%f", price)
	claim.Status.ProviderID = "sawhorse://" + node.Name
	claim.Status.ImageID = cmp.Or(claim.Status.ImageID, class.Annotations["sawhorse.test/image"], "default")
	claim.Finalizers, claim.OwnerReferences = []string{karpv1.TerminationFinalizer}, ownedBy("NodePool", pool)
	if err := d.store(ctx, "karpenter.sh/nodeclaims", claim); err != nil {
		return err
	}
	node.Labels = lo.Assign(node.Labels, claim.Labels, map[string]string{karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true"})
	node.Spec.ProviderID, node.Finalizers, node.OwnerReferences = claim.Status.ProviderID, claim.Finalizers, ownedBy("NodeClaim", claim)

	launched := metav1.NewMicroTime(d.notLater(claim.CreationTimestamp).Time)
	spec := map[string]any{
		"nodeClaim": claim.Name, "nodeClaimUID": claim.UID, "image": claim.Status.ImageID, "launchedAt": launched,
		"capacity": claim.Status.Capacity, "allocatable": claim.Status.Allocatable, "volumeLimit": instanceType.VolumeLimit,
	}
	if d.instanceTypes.Pools[pool.Name].Cloud == clouds.Azure {
		spec["noticeSeconds"] = clouds.AzureNoticeSeconds
	}
	return d.store(ctx, "cloud.sawhorse.test/instances", &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "cloud.sawhorse.test/v1alpha1", "kind": "Instance",
		"metadata": lo.Must(runtime.DefaultUnstructuredConverter.ToUnstructured(&metav1.ObjectMeta{
			Name: node.Name, Labels: claim.Labels, CreationTimestamp: claim.CreationTimestamp, Finalizers: []string{"sawhorse.test/shutdown"},
		})),
		"spec":   spec,
		"status": map[string]any{"state": "Running", "step": "Booted", "since": launched},
	}})
}

func ownedBy(kind string, owner client.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "karpenter.sh/v1", Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), BlockOwnerDeletion: new(true)}}
}

func (d *driver) restorePod(ctx context.Context, pod *corev1.Pod) error {
	started := metav1.NewTime(lo.Earliest(d.notLater(lo.FromPtrOr(pod.Status.StartTime, pod.CreationTimestamp)).Time, d.cluster.Now()))
	// It is past its readiness delay, and has been Ready for long enough to count as available.
	delete(pod.Annotations, "sawhorse.test/ready-seconds")
	ready := metav1.NewTime(lo.Earliest(started.Time, d.cluster.Now().Add(-time.Hour)))
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &started}
	for _, condition := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: ready})
	}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: ready}},
		})
	}
	return d.store(ctx, "pods", pod)
}

// store has the API server check and complete an object, and then stores it with its own age and status. It sets the UID.
func (d *driver) store(ctx context.Context, prefix string, object client.Object) error {
	kind, kindErr := d.api.GroupVersionKindFor(object)
	object.GetObjectKind().SetGroupVersionKind(kind)
	text, textErr := json.Marshal(object)
	admitted := &unstructured.Unstructured{}
	if err := errors.Join(kindErr, textErr, admitted.UnmarshalJSON(text)); err != nil {
		return err
	}
	status, _ := admitted.Object["status"].(map[string]any)
	if err := d.api.Create(ctx, admitted, client.DryRunAll); err != nil {
		return err
	}
	defaults, _ := admitted.Object["status"].(map[string]any)
	admitted.Object["status"] = lo.Assign(defaults, status)
	admitted.SetCreationTimestamp(d.notLater(object.GetCreationTimestamp()))
	object.SetUID(admitted.GetUID())
	return d.cluster.Store(ctx, path.Join(prefix, object.GetNamespace(), object.GetName()), lo.Must(admitted.MarshalJSON()))
}
