package rehearsal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds/pricelist"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/answer"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/page"
)

// idleStep is longer than a spec's, since a rehearsal is measured in minutes and mostly waits.
const idleStep = 4 * time.Second

// The files in a rehearsal's directory, besides those of a spec.
const (
	priceListFile = "price-list.json"
	// changesFile is where the cloud records. It becomes part of the history.
	changesFile = "changes.jsonl"
)

// Run rehearses. It prints the settings and the answer to out and its progress to progress, and returns the report
// that it has written. If the controller's flags ask for help, it prints that and returns flag.ErrHelp.
func Run(ctx context.Context, opts Options, out, progress io.Writer) (report.Report, error) {
	var p *Plan
	read := make(chan error, 1)
	go func() { // Reading the standard input cannot be interrupted.
		var err error
		p, err = Read(opts, progress)
		read <- err
	}()
	select {
	case <-ctx.Done():
		return report.Report{}, ctx.Err()
	case err := <-read:
		if errors.Is(err, fleet.ErrNoPool) {
			fmt.Fprint(progress, strings.TrimPrefix(p.Notes.Text(), "\n")) // It may be among what was left out.
		}
		if err != nil {
			return report.Report{}, err
		}
	}
	if err := p.launcher.Prepare(ctx, launch.Plan{Clusters: 1}); err != nil {
		return report.Report{}, err
	}
	p.warnOfOtherRelease(p.launcher.Version)
	return page.Publish(p.Artifacts, out, func(dir *artifacts.Dir) (report.Report, error) { return p.run(ctx, dir, out, progress) })
}

func (p *Plan) run(ctx context.Context, dir *artifacts.Dir, out, progress io.Writer) (report.Report, error) {
	name, err := dir.Mkdir("rehearsal")
	if err != nil {
		return report.Report{}, err
	}
	rehearsal := &report.Rehearsal{
		Scenario: p.Scenario, Start: p.Start, Seconds: p.Length.Seconds(), Command: p.command(),
		Settings: p.settings(p.launcher.Version), Notes: p.Notes,
	}
	result := report.Report{
		Setup:   report.Setup{Karpenter: p.launcher.Version, FeatureGates: p.Settings.FeatureGates, Cluster: "embedded", Clock: "skip", Seed: &p.Seed},
		Started: time.Now(), Interrupted: true, Rehearsal: rehearsal,
		Specs: []report.Spec{{
			ID: "rehearsal", Suite: "rehearsal", Name: "gets through the scenario " + p.Scenario, Dir: name, State: report.Skipped, Reason: "the rehearsal did not finish",
		}},
	}
	result.Conclude()
	if err := result.Write(dir); err != nil { // so that a rehearsal that is killed leaves a report that is true
		return result, err
	}
	fmt.Fprintln(out, rehearsal.Heading())

	d := &driver{Plan: p, out: out, progress: progress, file: func(file string) string { return dir.Path(path.Join(name, file)) }}
	evidence, err := d.perform(ctx)
	result.Interrupted = ctx.Err() != nil
	if err != nil && !result.Interrupted {
		result.Error = err.Error()
	}
	p.conclude(&result, evidence, err == nil)
	rehearsal.Notes, result.WallSeconds = p.Notes, time.Since(result.Started).Seconds()
	result.Specs[0].WallSeconds = result.WallSeconds
	result.Conclude()
	return result, result.Write(dir)
}

// conclude gives no verdict on a rehearsal that did not finish, but tells what happened until then.
func (p *Plan) conclude(result *report.Report, evidence answer.Evidence, finished bool) {
	if evidence.History == nil || evidence.Start.IsZero() {
		return
	}
	outcome, failures := answer.Of(evidence, p.Goals)
	rehearsal, spec := result.Rehearsal, &result.Specs[0]
	rehearsal.Start, rehearsal.Outcome = evidence.Start, outcome
	spec.Started = evidence.History.Marks()[0].At
	spec.ClusterSeconds = evidence.End.Sub(spec.Started).Seconds()
	if !finished {
		outcome.Unfinished, outcome.Converged, outcome.Headline = true, false, ""
		return
	}
	rehearsal.Failures = failures
	spec.State, spec.Reason = report.Passed, strings.Join(failures, "\n")
	if len(failures) > 0 {
		spec.State, spec.Failure = report.Failed, &report.Failure{Rerun: p.command()}
	}
}

// perform returns what evidence there is, however the rehearsal ends.
func (d *driver) perform(ctx context.Context) (evidence answer.Evidence, err error) {
	prices, err := json.Marshal(d.instanceTypes.List)
	if err == nil {
		err = os.WriteFile(d.file(priceListFile), prices, 0o644)
	}
	if err != nil {
		return evidence, err
	}
	opts := &d.launcher.Embedded
	opts.Start, opts.Lean, opts.RealNodes, opts.IdleStep = d.Start.Add(-d.settling()), true, true, idleStep
	if opts.Fleet = len(d.fleet.Running.Nodes); !d.hasFaults() {
		opts.Fleet *= 5 // Heartbeats are most of a quiet cluster's work, and matter only once a node fails.
	}
	opts.ControllerEnv = []string{pricelist.Variable + "=" + d.file(priceListFile)}
	opts.CloudArgs = []string{
		fmt.Sprint("--boot-time=", d.BootTime), fmt.Sprint("--pod-start-time=", d.PodStartTime), "--lift-startup-taints", "--record=" + d.file(changesFile),
		"--zones=" + strings.Join(d.instanceTypes.Zones, ","),
	}
	d.cluster, err = d.launcher.StartEmbedded(ctx, cluster.Request{Dir: d.file("."), Settings: d.Settings})
	if err != nil {
		return evidence, err
	}
	if err = d.connect(); err == nil {
		err = d.rehearse(ctx)
		var incomplete error
		evidence, incomplete = d.gather(context.WithoutCancel(ctx))
		err = cmp.Or(err, incomplete)
	}
	err = errors.Join(err, d.cluster.Close(ctx))
	if evidence.History != nil {
		err = errors.Join(err, save(evidence.History, d.file(artifacts.HistoryFile)), os.Remove(d.file(changesFile)))
	}
	return evidence, err
}

func save(h *history.History, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(h.Write(file), file.Close())
}
