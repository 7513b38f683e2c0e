package rehearsal

import (
	"context"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/answer"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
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

func (d *driver) Inject(ctx context.Context, f manifest.Document) error {
	d.record(answer.Action{Name: f.GetName(), Fault: true}, "injecting the fault "+f.GetName())
	return d.apply(ctx, &fleet.Object{Unstructured: f.Unstructured, Place: f.Place()})
}

func (d *driver) Zones() ([]string, string) { return d.instanceTypes.Zones, d.instanceTypes.MainZone }

func (d *driver) record(action answer.Action, text string) {
	action.At = d.cluster.Now()
	d.evidence.Actions = append(d.evidence.Actions, action)
	d.announce(text)
}
