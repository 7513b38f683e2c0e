package rehearsal

import (
	"context"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// summary is the state of the cluster at a glance.
type summary struct {
	nodes, readyPods int
	// short names the workloads that lack pods.
	short []string
	// settled is set if every workload has its pods, and every node works and is being left alone.
	settled bool
}

// awaitSettled gives up once no further pod has turned Ready for a time. What was wrong then is for the answer to say.
func (d *driver) awaitSettled(ctx context.Context, timeout time.Duration) error {
	const interval = 15 * time.Second
	for most, since, wasSettled := 0, d.cluster.Now(), false; d.cluster.Now().Sub(since) < timeout; {
		if err := d.skip(ctx, interval); err != nil {
			return err
		}
		now, err := d.summarise(ctx)
		if err != nil || now.settled && wasSettled {
			return err
		}
		if wasSettled = now.settled; now.readyPods > most {
			most, since = now.readyPods, d.cluster.Now()
		}
	}
	return nil
}

func (d *driver) summarise(ctx context.Context) (summary, error) {
	var (
		pods   corev1.PodList
		nodes  corev1.NodeList
		claims karpv1.NodeClaimList
	)
	for _, list := range []client.ObjectList{&pods, &nodes, &claims} {
		if err := d.api.List(ctx, list); err != nil {
			return summary{}, err
		}
	}
	// A Node looks well for a minute after its instance has vanished.
	instances, err := d.cloud.Instances.ListInstances(ctx)
	if err != nil {
		return summary{}, err
	}
	running := lo.SliceToMap(instances, func(instance provider.Instance) (string, bool) { return instance.NodeClaim, true })
	working := lo.FilterSliceToMap(nodes.Items, func(node corev1.Node) (string, bool, bool) {
		return node.Name, true, history.Ready(&node) && len(rules.Matches(d.Settings, &node)) == 0
	})
	now := summary{nodes: len(claims.Items), settled: lo.EveryBy(lo.ToSlicePtr(claims.Items), func(claim *karpv1.NodeClaim) bool {
		return working[claim.Status.NodeName] && history.Staying(claim) && !history.Disrupting(claim) && running[claim.Name] &&
			history.ClaimIs(claim, karpv1.ConditionTypeInitialized)
	})}
	byWorkload := lo.GroupBy(lo.ToSlicePtr(pods.Items), func(pod *corev1.Pod) string { return pod.Annotations[fleet.WorkloadAnnotation] })
	for _, object := range d.live {
		if w := object.Workload; w != nil && w.Measured() {
			ready := lo.CountBy(byWorkload[w.Name], func(pod *corev1.Pod) bool {
				return history.Serving(pod) && !w.AvailableAt(pod).After(d.cluster.Now())
			})
			wanted := w.Wants(lo.CountBy(byWorkload[w.Name], func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }))
			now.readyPods += min(ready, wanted)
			if gone := w.Kind == "Pod" && len(byWorkload[w.Name]) == 0; ready < wanted && !gone {
				now.short, now.settled = append(now.short, w.Name), false
			}
		}
	}
	return now, err
}
