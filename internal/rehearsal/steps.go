package rehearsal

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/answer"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
	"github.com/karpenter-sawhorse/sawhorse/internal/scenario"
)

// These methods make the driver a scenario.Cluster.

func (d *driver) WaitUntil(ctx context.Context, at time.Duration) error {
	return d.skipUntil(ctx, d.evidence.Start.Add(at))
}

func (d *driver) KillController(ctx context.Context) error {
	d.record(answer.Action{Name: "Karpenter is killed"}, "killing Karpenter")
	d.mark(history.Mark{Kind: history.ControllerKilled})
	return d.cluster.Kill(ctx)
}

func (d *driver) StartController(ctx context.Context) error {
	d.record(answer.Action{Name: "Karpenter is started"}, "starting Karpenter")
	d.mark(history.Mark{Kind: history.ControllerStarted, Settings: &d.Settings})
	return d.cluster.Start(ctx, d.Settings)
}

func (d *driver) Apply(ctx context.Context, i int, event scenario.Event) error {
	d.record(answer.Action{Name: event.Name, Edit: true}, "applying "+event.Name)
	for _, object := range d.fleet.Batches[i+1] {
		if err := d.apply(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// Delete is like kubectl delete --wait=false: what the object owns goes after it.
func (d *driver) Delete(ctx context.Context, event scenario.Event, named manifest.Document) error {
	object, err := d.fleet.Find(named)
	if err != nil {
		return err
	}
	name := fleet.NameOf(named.GetKind(), object.GetNamespace(), named.GetName())
	err = d.api.Delete(ctx, object.DeepCopy(), client.PropagationPolicy(metav1.DeletePropagationBackground))
	d.record(answer.Action{Name: "deleting " + name, Edit: true, Step: event.Step, Drawn: event.Drawn, Missed: apierrors.IsNotFound(err)}, "deleting "+name)
	d.mark(history.Mark{Kind: history.Edited, Object: object.GetKind() + "/" + object.GetName()})
	for key, live := range d.live {
		if key != object.String() && (object.GetKind() != "Namespace" || live.GetNamespace() != object.GetName()) {
			continue
		}
		if delete(d.live, key); live.Workload != nil { // which wants no pods from now on
			ended := *live.Workload
			ended.Replicas = 0
			d.evidence.Applied = append(d.evidence.Applied, answer.Applied{At: d.cluster.Now(), Workload: &ended, Deleted: true})
		}
	}
	return client.IgnoreNotFound(err)
}

func (d *driver) Inject(ctx context.Context, event scenario.Event, f scenario.Fault) error {
	d.record(answer.Action{Name: f.GetName(), Fault: true, Step: event.Step, Drawn: event.Drawn || f.ByChance}, "injecting the fault "+f.GetName())
	return d.apply(ctx, &fleet.Object{Unstructured: f.Unstructured, Place: f.Place()})
}

func (d *driver) State(ctx context.Context) (scenario.State, error) {
	var nodes corev1.NodeList
	var pods corev1.PodList
	err := errors.Join(d.api.List(ctx, &nodes, client.HasLabels{karpv1.NodePoolLabelKey}), d.api.List(ctx, &pods))
	return scenario.State{
		Zones: d.instanceTypes.Zones, Pods: pods.Items,
		Nodes: slices.DeleteFunc(nodes.Items, func(node corev1.Node) bool { return history.Deleting(&node) }),
		Reboots: d.Settings.FeatureGates["NodeRepair"] && !rules.Legacy(d.Settings) &&
			slices.ContainsFunc(d.Settings.Repairs, func(policy provider.RepairPolicy) bool { return policy.Reboot }),
	}, err
}

func (d *driver) record(action answer.Action, text string) {
	action.At = d.cluster.Now()
	d.evidence.Actions = append(d.evidence.Actions, action)
	d.announce(text)
}
