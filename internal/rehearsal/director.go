package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/recorder"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/answer"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

// director takes a cluster through a plan. It is not on the skipping clock, so time skips only in pass.
type director struct {
	*Plan
	out, progress io.Writer
	// file gives the path of one in the rehearsal's directory.
	file func(name string) string

	cluster *embedded.Cluster
	api     client.Client
	cloud   provider.Provider
	// applying is the object whose warnings the API server is giving.
	applying *fleet.Object
	// live has the version of each object that was applied last, by its name.
	live map[string]*fleet.Object

	marks    []history.Mark
	evidence answer.Evidence
}

func (d *director) connect() (err error) {
	if err := fault.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	config := d.cluster.Config()
	config.Timeout, config.WarningHandler = time.Minute, d
	if d.api, err = client.New(config, client.Options{}); err != nil {
		return err
	}
	d.live = map[string]*fleet.Object{}
	d.cloud, err = kwok.Provider(kwok.Options{Config: config, ControllerLog: d.cluster.ControllerLog()})
	return err
}

func (d *director) direct(ctx context.Context) error {
	d.mark(history.Mark{Kind: history.Began, Text: "rehearsal", Settings: &d.Settings})
	if err := d.load(ctx); err != nil {
		return err
	}
	if err := d.settle(ctx); err != nil {
		return err
	}
	start := d.evidence.Start
	for _, cue := range d.cues {
		if err := d.passUntil(ctx, start.Add(cue.At)); err != nil {
			return err
		}
		if err := d.play(ctx, cue); err != nil {
			return err
		}
	}
	if err := d.passUntil(ctx, start.Add(d.Length)); err != nil {
		return err
	}
	d.evidence.Lifted = d.cluster.Now()
	d.say("lifting all faults, and waiting for the cluster to converge")
	if err := d.api.DeleteAllOf(ctx, &fault.Fault{}); err != nil {
		return err
	}
	// Karpenter waits 15 minutes for a node to register before it tries again.
	return d.awaitCalm(ctx, 15*time.Minute+2*d.stuckAfter())
}

// settle ends at the scenario's start or, if the fleet is not up by then, a round time later.
func (d *director) settle(ctx context.Context) error {
	d.mark(history.Mark{Kind: history.Step, Text: "settling"})
	if err := d.awaitCalm(ctx, d.settling()-time.Minute); err != nil {
		return err
	}
	start := d.Start
	for start.Before(d.cluster.Now()) {
		start = start.Add(d.settling())
	}
	if !start.Equal(d.Start) {
		fmt.Fprintf(d.progress, "The fleet had not settled in time, so the scenario begins %s late\n", report.Span(start.Sub(d.Start).Seconds()))
	}
	if err := d.passUntil(ctx, start); err != nil {
		return err
	}
	d.evidence.Start = start
	now, err := d.takeStock(ctx)
	slices.Sort(now.short)
	d.say("settled, with %s and %s%s", report.Count(now.nodes, "node"), report.Count(now.readyPods, "Ready pod"),
		lo.Ternary(len(now.short) == 0, "", "; still short of pods: "+strings.Join(now.short, ", ")))
	return err
}

func (d *director) play(ctx context.Context, c cue) error {
	act := func(action answer.Action, text string) {
		action.At = d.cluster.Now()
		d.evidence.Actions = append(d.evidence.Actions, action)
		d.say("%s", text)
	}
	if c.Kill {
		act(answer.Action{Name: "Karpenter is killed"}, "killing Karpenter")
		d.mark(history.Mark{Kind: history.ControllerKilled})
		if err := d.cluster.Kill(ctx); err != nil {
			return err
		}
	}
	if c.Start {
		act(answer.Action{Name: "Karpenter is started"}, "starting Karpenter")
		d.mark(history.Mark{Kind: history.ControllerStarted, Settings: &d.Settings})
		if err := d.cluster.Start(ctx, d.Settings); err != nil {
			return err
		}
	}
	if len(c.Manifests) > 0 {
		name := cmp.Or(c.source, strings.Join(lo.Map(c.Manifests, func(m manifest.Document, _ int) string { return m.GetKind() + " " + m.GetName() }), ", "))
		act(answer.Action{Name: name, Edit: true}, "applying "+name)
	}
	for _, f := range c.faults {
		act(answer.Action{Name: f.GetName(), Fault: true}, "injecting the fault "+f.GetName())
	}
	for _, object := range slices.Concat(c.objects, c.faults) {
		if err := d.apply(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func (d *director) passUntil(ctx context.Context, until time.Time) error {
	for left := until.Sub(d.cluster.Now()); left > 0; left = until.Sub(d.cluster.Now()) {
		if err := d.pass(ctx, min(left, time.Minute)); err != nil {
			return err
		}
	}
	return nil
}

// pass fails if the clock cannot skip for long.
func (d *director) pass(ctx context.Context, span time.Duration) error {
	const patience = 10 * time.Minute
	watched, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := d.cluster.Skip(watched, span)
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.Join(fmt.Errorf("the cluster was not idle once in %s of real time", patience), d.cluster.Hung(ctx))
	}
	return err
}

func (d *director) mark(mark history.Mark) {
	mark.At = d.cluster.Now()
	d.marks = append(d.marks, mark)
}

// say tells the user, and the timeline, what happens now.
func (d *director) say(format string, values ...any) {
	text := fmt.Sprintf(format, values...)
	d.mark(history.Mark{Kind: history.Step, Text: text})
	fmt.Fprintf(d.progress, "%8s  %s\n", report.Span(d.cluster.Now().Sub(d.evidence.Start).Truncate(10*time.Second).Seconds()), text)
}

// gather reads the history before the instances, so that no instance is listed whose NodeClaim was gone by then.
func (d *director) gather(ctx context.Context) (answer.Evidence, error) {
	d.mark(history.Mark{Kind: history.Ended})
	e := d.evidence
	e.Settings, e.Prices, e.StuckAfter, e.End = d.Settings, d.prices(), d.stuckAfter(), d.cluster.Now()
	e.Lifted = lo.CoalesceOrEmpty(e.Lifted, e.End)

	var unread, unlisted, unlogged, unbound, err error
	begun := history.New(func() (calls []provider.Call) {
		calls, unread = d.cloud.Calls.Calls(ctx)
		return calls
	})
	for _, mark := range d.marks {
		begun.AddMark(mark)
	}
	if e.History, err = recorder.Complete(begun, d.file(changesFile)); err != nil {
		return e, err
	}
	e.Instances, unlisted = d.cloud.Instances.ListInstances(ctx)
	e.Log, unlogged = os.ReadFile(d.cluster.ControllerLog())
	e.HasInstances, e.HasLog = unlisted == nil, unlogged == nil
	e.VolumeZones, unbound = d.volumeZones(ctx)
	return e, errors.Join(unread, unlisted, unlogged, unbound)
}

func (d *director) volumeZones(ctx context.Context) (map[string]string, error) {
	var volumes corev1.PersistentVolumeList
	err := d.api.List(ctx, &volumes)
	return lo.SliceToMap(volumes.Items, func(volume corev1.PersistentVolume) (string, string) {
		claim, terms := lo.FromPtr(volume.Spec.ClaimRef), lo.FromPtr(lo.FromPtr(volume.Spec.NodeAffinity).Required).NodeSelectorTerms
		return claim.Namespace + "/" + claim.Name, strings.Join(lo.FirstOrEmpty(lo.FirstOrEmpty(terms).MatchExpressions).Values, " or ")
	}), err
}
