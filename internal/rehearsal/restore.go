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
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// restorer is a driver that can write to etcd.
type restorer struct {
	*driver
	put embedded.Put
}

// restore brings back the nodes and pods of a live cluster, if the files have any, and applies what they depend on. It
// kills Karpenter, so that nothing changes before the scenario begins.
func (d *driver) restore(ctx context.Context) error {
	running := d.fleet.Running
	if len(running.Nodes) == 0 {
		return nil
	}
	fmt.Fprintf(d.progress, "Restoring %s and %s\n", report.Count(len(running.Nodes), "node"), report.Count(len(running.Pods), "pod"))
	d.mark(history.Mark{Kind: history.ControllerKilled})
	pods := lo.GroupBy(running.Pods, func(pod *corev1.Pod) string { return pod.Annotations[fleet.WorkloadAnnotation] })
	var settings, owners []*fleet.Object
	for _, object := range d.fleet.Batches[0] {
		// Claims come later, since one that names a node which is not there yet would lose that.
		if object.Workload == nil && !object.RunsPods() && object.GetKind() != "PersistentVolumeClaim" {
			settings = append(settings, object)
		} else if object.Workload != nil && len(pods[object.Workload.Name]) > 0 {
			owners = append(owners, object)
		}
	}
	if err := cmp.Or(d.cluster.Kill(ctx), d.applyAll(ctx, settings)); err != nil {
		return err
	}
	made, err := d.makeRevisions(ctx, owners)
	if err != nil {
		return err
	}
	return d.cluster.Restore(ctx, func(put embedded.Put) error {
		r := &restorer{d, put}
		for _, node := range running.Nodes {
			if err := r.restoreNode(ctx, node.DeepCopy(), node.Claim.DeepCopy()); err != nil {
				return fmt.Errorf("the cluster refuses the node %s: %w", node.Name, err)
			}
		}
		claims := lo.Filter(d.fleet.Batches[0], func(o *fleet.Object, _ int) bool { return o.GetKind() == "PersistentVolumeClaim" })
		if err := d.applyAll(ctx, append(claims, owners...)); err != nil {
			return err
		}
		for _, owner := range owners {
			if err := r.restorePods(ctx, owner, made[owner.String()], pods[owner.Workload.Name]); err != nil {
				return err
			}
		}
		fmt.Fprintln(d.progress, "Restored them; Kubernetes' controllers are catching up")
		return nil
	})
}

func (d *driver) applyAll(ctx context.Context, objects []*fleet.Object) error {
	for _, object := range objects {
		if err := d.apply(ctx, object); err != nil {
			return err
		}
	}
	return nil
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

func (r *restorer) restoreNode(ctx context.Context, node *corev1.Node, claim *karpv1.NodeClaim) error {
	node.Labels = lo.Assign(node.Labels, map[string]string{"kwok.x-k8s.io/node": "fake"})
	node.Annotations = lo.Assign(node.Annotations, map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"})
	node.Status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
		LastHeartbeatTime: metav1.NewTime(r.cluster.Now()), LastTransitionTime: metav1.NewTime(lo.Earliest(r.notLater(node.CreationTimestamp).Time, r.cluster.Now())),
	}}
	if claim != nil {
		if err := r.restoreClaim(ctx, node, claim); err != nil {
			return err
		}
	}
	return r.store(ctx, "minions", node) // which is what etcd calls Nodes
}

// restoreClaim stores a NodeClaim and its instance, and does to the Node what registering it would.
func (r *restorer) restoreClaim(ctx context.Context, node *corev1.Node, claim *karpv1.NodeClaim) error {
	pool, class := &karpv1.NodePool{}, &kwokv1.KWOKNodeClass{}
	if err := r.api.Get(ctx, client.ObjectKey{Name: claim.Labels[karpv1.NodePoolLabelKey]}, pool); err != nil {
		return err
	}
	claim.Spec.NodeClassRef = pool.Spec.Template.Spec.NodeClassRef
	if err := r.api.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, class); err != nil {
		return err
	}
	claim.Labels[karpv1.NodeClassLabelKey(claim.Spec.NodeClassRef.GroupKind())] = class.Name
	instanceType, price := r.instanceTypes.Running(claim)
	claim.Labels[kwokv1.NodeViewerLabelKey] = fmt.Sprintf("%f", price)
	claim.Status.ProviderID = "sawhorse://" + node.Name
	claim.Status.ImageID = cmp.Or(claim.Status.ImageID, class.Annotations["sawhorse.test/image"], "default")
	claim.Finalizers, claim.OwnerReferences = []string{karpv1.TerminationFinalizer}, ownedBy("NodePool", pool)
	if err := r.store(ctx, "karpenter.sh/nodeclaims", claim); err != nil {
		return err
	}
	node.Labels = lo.Assign(node.Labels, claim.Labels, map[string]string{karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true"})
	node.Spec.ProviderID, node.Finalizers, node.OwnerReferences = claim.Status.ProviderID, claim.Finalizers, ownedBy("NodeClaim", claim)

	launched := metav1.NewMicroTime(r.notLater(claim.CreationTimestamp).Time)
	spec := map[string]any{
		"nodeClaim": claim.Name, "nodeClaimUID": claim.UID, "image": claim.Status.ImageID, "launchedAt": launched,
		"capacity": claim.Status.Capacity, "allocatable": claim.Status.Allocatable, "volumeLimit": instanceType.VolumeLimit,
	}
	if r.instanceTypes.Pools[pool.Name].Cloud == clouds.Azure {
		spec["noticeSeconds"] = clouds.AzureNoticeSeconds
	}
	return r.store(ctx, "cloud.sawhorse.test/instances", &unstructured.Unstructured{Object: map[string]any{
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

// store has the API server check and complete an object, and then stores it with its own age and status. It sets the UID.
func (r *restorer) store(ctx context.Context, prefix string, object client.Object) error {
	kind, kindErr := r.api.GroupVersionKindFor(object)
	object.GetObjectKind().SetGroupVersionKind(kind)
	text, textErr := json.Marshal(object)
	admitted := &unstructured.Unstructured{}
	if err := errors.Join(kindErr, textErr, admitted.UnmarshalJSON(text)); err != nil {
		return err
	}
	status, _ := admitted.Object["status"].(map[string]any)
	if err := r.api.Create(ctx, admitted, client.DryRunAll); err != nil {
		return err
	}
	defaults, _ := admitted.Object["status"].(map[string]any)
	admitted.Object["status"] = lo.Assign(defaults, status)
	admitted.SetCreationTimestamp(r.notLater(object.GetCreationTimestamp()))
	object.SetUID(admitted.GetUID())
	return r.put(path.Join(prefix, object.GetName()), lo.Must(admitted.MarshalJSON()))
}

// hasFaults reports whether the scenario or the files have any.
func (p *Plan) hasFaults() bool {
	return len(p.faults) > 0 || lo.SomeBy(lo.Flatten(p.fleet.Batches), func(object *fleet.Object) bool { return object.GetKind() == "Fault" })
}
