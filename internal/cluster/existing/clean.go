package existing

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/internal/tenant"
)

// Remains are what runs that have ended left on a cluster.
type Remains struct {
	cluster     *Connection
	kinds       []kind
	objects     []leftover
	deployments []*Deployment
	lease       *coordinationv1.Lease
}

// Remains changes nothing. It fails if a run is going on.
func (c *Connection) Remains(ctx context.Context) (r Remains, err error) {
	r.cluster = c
	if r.lease, err = c.deadLease(ctx); err != nil {
		return r, err
	}
	if r.kinds, err = c.kinds(); err != nil {
		return r, err
	}
	if r.objects, err = c.leftovers(ctx, r.kinds, ""); err != nil {
		return r, err
	}
	r.deployments, err = c.alteredDeployments(ctx)
	return r, err
}

// List has a line for each thing that Remove would do.
func (r Remains) List() []string {
	lines := lo.Map(r.deployments, func(d *Deployment, _ int) string { return "restore Deployment " + d.String() })
	for _, object := range r.objects {
		lines = append(lines, "delete "+object.String())
	}
	if r.lease != nil {
		lines = append(lines, "delete Lease/"+leaseName)
	}
	return lines
}

// Remove returns once all is gone. Its Lease keeps a new run away meanwhile.
func (r Remains) Remove(ctx context.Context, out io.Writer) (err error) {
	if r.lease != nil {
		if err := r.cluster.dropLease(ctx, r.lease); err != nil {
			return err
		}
	}
	release, err := r.cluster.hold(ctx, "clean")
	if err != nil {
		return err
	}
	for _, d := range r.deployments {
		err = errors.Join(err, d.Restore(ctx))
	}
	err = errors.Join(err, r.cluster.sweep(ctx, r.kinds, "", out))
	return errors.Join(err, finally(ctx, release))
}

// finally does a last, quick step even if ctx has ended.
func finally(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return step(ctx)
}

// sweep deletes the leftovers of a run, or of all, and waits for them to go. It takes off no finalizer but its own,
// since Karpenter's stands for an instance that still runs.
func (c *Connection) sweep(ctx context.Context, kinds []kind, run string, out io.Writer) error {
	var left []leftover
	var occupied []string
	var problem error
	announced := false
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		found, err := c.leftovers(ctx, kinds, run)
		if err == nil {
			// Later rounds need not ask for every kind in the cluster.
			kinds = lo.Filter(kinds, func(k kind, _ int) bool {
				return k.stage() != remainder || slices.ContainsFunc(found, func(l leftover) bool { return l.kind == k })
			})
			left = found
			var spared []string
			if spared, occupied, err = c.evictTenants(ctx, run); err == nil {
				err = c.deleteDue(ctx, found, spared)
			}
		}
		if ctx.Err() == nil {
			problem = err
		}
		if len(left) > 0 && !announced {
			announced = true
			fmt.Fprintln(out, "Waiting for the nodes and other objects to go")
		}
		return err == nil && len(left) == 0, nil
	})
	if err == nil {
		return nil
	}
	lines := lo.Map(left, func(l leftover, _ int) string {
		return "\n  " + strings.TrimSuffix(l.String()+", held by "+strings.Join(l.Finalizers, " and "), ", held by ")
	})
	for _, why := range occupied {
		problem = errors.Join(problem, errors.New(why))
	}
	return errors.Join(problem, fmt.Errorf("the clean-up did not finish (%w), and nodes may still be running. "+
		"See that Karpenter works, and run sawhorse clean%s", err, strings.Join(lines, "")))
}

// evictTenants asks other people's pods to leave the nodes of a run, or of all. It returns the names of the pools and
// NodeClaims that must stay for now, and why.
func (c *Connection) evictTenants(ctx context.Context, run string) (spared, why []string, err error) {
	var list karpv1.NodeClaimList
	if err := c.client.List(ctx, &list, client.MatchingLabelsSelector{Selector: lo.Must(labels.Parse(selectorOf(run)))}); err != nil {
		return nil, nil, err
	}
	claims := lo.Filter(lo.ToSlicePtr(list.Items), func(claim *karpv1.NodeClaim, _ int) bool { return leftover{ObjectMeta: claim.ObjectMeta}.ours() })
	var nodes corev1.NodeList
	if slices.ContainsFunc(claims, func(claim *karpv1.NodeClaim) bool { return claim.Status.NodeName == "" }) {
		if err := c.client.List(ctx, &nodes); err != nil {
			return nil, nil, err
		}
	}
	occupants, err := tenant.Protect(ctx, c.client, claims, lo.ToSlicePtr(nodes.Items))
	for _, occupant := range occupants {
		spared = append(spared, occupant.Claim.Name, occupant.Claim.Labels[karpv1.NodePoolLabelKey])
		why = append(why, occupant.Evict(ctx, c.client))
	}
	return spared, why, err
}

// deleteDue deletes what nothing else is waiting on. An obstacle that is slow to go must not keep nodes running.
func (c *Connection) deleteDue(ctx context.Context, found []leftover, spared []string) (err error) {
	claimsLeft := slices.ContainsFunc(found, func(l leftover) bool { return l.kind.resource == nodeClaims })
	capacityLeft := slices.ContainsFunc(found, func(l leftover) bool { return l.stage() == capacity })
	for _, l := range slices.SortedStableFunc(slices.Values(found), func(a, b leftover) int { return int(a.stage() - b.stage()) }) {
		if l.kind.name == "Namespace" {
			err = errors.Join(err, c.releasePods(ctx, l.Name))
		}
		waits := (l.stage() == remainder && capacityLeft) || (l.kind.name == "Node" && claimsLeft) || slices.Contains(spared, l.Name)
		if l.DeletionTimestamp == nil && !waits {
			refusal := c.metadata.Resource(l.kind.resource).Delete(ctx, l.Name, *metav1.NewPreconditionDeleteOptions(string(l.UID)))
			err = errors.Join(err, client.IgnoreNotFound(refusal))
		}
	}
	return err
}

// releasePods undoes what makes a spec's pods slow to go.
func (c *Connection) releasePods(ctx context.Context, namespace string) error {
	var pods corev1.PodList
	err := c.client.List(ctx, &pods, client.InNamespace(namespace))
	for _, pod := range pods.Items {
		if before := pod.DeepCopy(); controllerutil.RemoveFinalizer(&pod, workload.Finalizer) {
			err = errors.Join(err, client.IgnoreNotFound(c.client.Patch(ctx, &pod, client.StrategicMergeFrom(before))))
		}
		if lo.FromPtr(pod.DeletionGracePeriodSeconds) > 1 {
			err = errors.Join(err, client.IgnoreNotFound(c.client.Delete(ctx, &pod, client.GracePeriodSeconds(0))))
		}
	}
	return err
}
