package upkeep

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/loop"
)

// statusCheckDelay is the longest that AWS's provider takes to act on a failed status check: the check must have failed
// for two minutes, and the provider looks once a minute.
const statusCheckDelay = 3 * time.Minute

// checkStatus ends the NodeClaim of a dead host, as AWS's provider does with no gate and no queue. Its deadline of now
// overrides PDBs and do-not-disrupt, also in a drain that had begun already.
func (c *Controller) checkStatus(ctx context.Context, inst *instance.Instance, claim *karpv1.NodeClaim) (time.Duration, error) {
	if !c.PriceList.Pools[inst.NodePool()].Cloud.IsEC2() {
		return 0, nil
	}
	failures, err := c.Faults.Holding(ctx, inst.Name, fault.HostFails)
	if len(failures) == 0 {
		return 0, err
	}
	if wait := time.Until(failures[0].Pick.At.Add(statusCheckDelay)); wait > 0 {
		return wait, nil
	}
	if !metav1.HasAnnotation(claim.ObjectMeta, karpv1.NodeClaimTerminationTimestampAnnotationKey) {
		before := claim.DeepCopy()
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, karpv1.NodeClaimTerminationTimestampAnnotationKey, time.Now().UTC().Format(time.RFC3339))
		if err := c.Client.Patch(ctx, claim, loop.Guarded(before)); err != nil {
			return 0, err
		}
	}
	if claim.DeletionTimestamp != nil {
		return 0, nil
	}
	c.warn(claim, "InstanceUnhealthy", "The instance fails its status check")
	return 0, c.Client.Delete(ctx, claim, client.Preconditions{UID: &claim.UID})
}

// handleNotice acts on the cloud's notice that it will reclaim an instance, if the pool's provider would hear of it.
// EC2 reclaims only spot instances. For another, the notice stands for a scheduled retirement, which needs no queue.
func (c *Controller) handleNotice(ctx context.Context, inst *instance.Instance, claim *karpv1.NodeClaim) error {
	spot := inst.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot
	switch cloud := c.PriceList.Pools[inst.NodePool()].Cloud; {
	case cloud == clouds.Azure:
		return c.reportPreemption(ctx, inst)
	case cloud == clouds.AWS && spot && !c.PriceList.InterruptionQueue:
		return nil
	case cloud.IsEC2() && spot:
		c.AvoidOfferingOf(inst)
	}
	c.warn(claim, "Interrupted", "The cloud will reclaim the instance at "+inst.Status.ReclaimAt.UTC().Format(time.RFC3339))
	return c.Client.Delete(ctx, claim, client.Preconditions{UID: &claim.UID})
}

// reportPreemption plays the agent on an Azure node. Only node repair acts on its condition.
func (c *Controller) reportPreemption(ctx context.Context, inst *instance.Instance) error {
	node, err := loop.Find[corev1.Node](ctx, c.Client, inst.Name)
	if node == nil || slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == clouds.PreemptionScheduled }) {
		return err
	}
	before := node.DeepCopy()
	node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
		Type: clouds.PreemptionScheduled, Status: corev1.ConditionTrue, Reason: "SpotEviction", LastTransitionTime: metav1.Now(), LastHeartbeatTime: metav1.Now(),
	})
	return c.Client.Status().Patch(ctx, node, loop.Guarded(before))
}

func (c *Controller) warn(claim *karpv1.NodeClaim, reason, message string) {
	c.Recorder.Publish(events.Event{
		InvolvedObject: claim, Type: corev1.EventTypeWarning, Reason: reason, Message: message, DedupeValues: []string{string(claim.UID)},
	})
}
