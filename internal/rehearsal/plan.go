// Package rehearsal runs a user's NodePools and workloads through a scenario, on the embedded cluster.
package rehearsal

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/answer"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/installation"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/instancetypes"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/traps"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/scenario"
)

// Options are what the user asks for.
type Options struct {
	// Files are applied at the start, and each of Then later. Stdin is read for fleet.Stdin.
	Files, Then []string
	Stdin       io.Reader
	// Prune deletes, with the edit, what only the first of Files has.
	Prune bool
	// Scenario is a built-in one's name, or a file.
	Scenario string
	// Start is by default the time of a snapshot in the files, or else now.
	Start  time.Time
	Length time.Duration
	Seed   int64
	// Karpenter is the directory of a checkout, and Provider a file with repair policies. Both may be empty.
	Karpenter, Provider string
	// FeatureGates is a list such as NodeRepair=true. Flags are those of DecisiveFlags and ProviderFlags that were
	// given, and ControllerArgs any others of Karpenter's.
	FeatureGates   string
	Flags          map[string]string
	ControllerArgs []string
	// Cloud, if set, takes the place of the one that each NodeClass names.
	Cloud                  clouds.Cloud
	BootTime, PodStartTime time.Duration
	// InstanceTypes is the user's catalogue, if any.
	InstanceTypes string
	Goals         answer.Goals
	// Command is the words that inject the same faults again, but for the start and the controller's arguments.
	Command []string
	// Artifacts is the directory for the results, if not the default.
	Artifacts string
}

// Plan is a rehearsal that is ready to run.
type Plan struct {
	Options
	Notes report.Notes
	// Settings are all that Karpenter runs with.
	Settings provider.Settings

	launcher      *launch.Launcher
	installation  installation.Installation
	provider      providerSettings
	fleet         *fleet.Fleet
	instanceTypes *instancetypes.Catalogue
	// events are the scenario's and the edits of --then, in order of time. The fleet has a batch for each, after its first.
	events []scenario.Event
	// faults are those that the scenario may inject, for the cluster to check before it begins.
	faults []*fleet.Object
}

// Read reads the user's files, and touches nothing. Even with an error, the plan has notes on what was left out.
// If the controller's flags ask for help, it prints that and returns flag.ErrHelp.
func Read(opts Options, help io.Writer) (*Plan, error) {
	p := &Plan{Options: opts}
	if err := p.checkSettings(help); err != nil {
		return p, err
	}
	steps, err := scenario.Load(opts.Scenario)
	if err != nil {
		return p, err
	}
	if p.events, err = steps.Events(opts.Length, opts.Seed, &p.Notes); err != nil {
		return p, err
	}
	first, err := fleet.Read(opts.Files, opts.Stdin, &p.Notes)
	if err != nil {
		return p, err
	}
	for i, path := range opts.Then {
		edit := scenario.Event{Name: path, At: opts.Length / time.Duration(len(opts.Then)+1) * time.Duration(i+1)}
		if edit.Manifests, err = fleet.Read([]string{path}, opts.Stdin, &p.Notes); err != nil {
			return p, err
		}
		if !slices.ContainsFunc(edit.Manifests, manifest.Document.IsManifest) {
			return p, fmt.Errorf("--then %s has no manifest; give whole objects, as for kubectl apply", path)
		}
		p.events = append(p.events, edit)
	}
	slices.SortStableFunc(p.events, func(a, b scenario.Event) int { return cmp.Compare(a.At, b.At) })

	batches := [][]manifest.Document{first}
	for _, event := range p.events {
		batches = append(batches, event.Manifests)
	}
	p.readInstallation(batches)
	if p.fleet, err = fleet.Adapt(batches, &p.Notes); err != nil {
		return p, err
	}
	for _, event := range p.events {
		for _, named := range event.Deletions {
			if _, err := p.fleet.Find(named); err != nil {
				return p, err
			}
		}
	}
	if opts.Prune {
		if err := p.prune(); err != nil {
			return p, err
		}
	}
	p.Start = lo.CoalesceOrEmpty(p.Start, p.fleet.Running.SeenAt, time.Now().UTC().Truncate(time.Minute))
	p.completeSettings()
	return p, p.chooseInstanceTypes()
}

// chooseInstanceTypes decides what the cloud sells, and all that follows from that.
func (p *Plan) chooseInstanceTypes() (err error) {
	opts := instancetypes.Options{File: p.InstanceTypes, Cloud: p.Cloud, Sizing: p.provider.sizing}
	if p.instanceTypes, err = instancetypes.For(p.fleet, opts, &p.Notes); err != nil {
		return err
	}
	p.instanceTypes.InterruptionQueue = p.provider.queue != ""
	faults, err := scenario.Faults(p.events, p.instanceTypes.Zones)
	for _, d := range faults {
		p.faults = append(p.faults, &fleet.Object{Unstructured: d.Unstructured, Place: d.Place()})
	}
	p.warn()
	p.warnOfAssumptions()
	return err
}

func (p *Plan) warn() {
	p.fleet.WarnOfIdleCronJobs(p.Start, p.Start.Add(p.Length), &p.Notes)
	for _, pool := range p.fleet.Pools {
		for _, trap := range traps.In(pool.NodePool, p.Start, func(name corev1.ResourceName) bool { return p.instanceTypes.MayHave(pool.Name, name) }) {
			place, field := pool.Source.Locate(trap.Path)
			p.Notes.Warnings.Add("NodePool %s, %s (%s): %s", pool.Name, field, place, trap.Problem)
		}
	}
	for _, object := range slices.Concat(p.fleet.Batches...) {
		gate := map[string]string{"NodeOverlay": "NodeOverlay", "CapacityBuffer": "CapacityBuffer"}[object.GetKind()]
		if object.Pool != nil && object.Pool.Spec.Replicas != nil {
			gate = "StaticCapacity"
		}
		if gate != "" && !p.Settings.FeatureGates[gate] {
			p.Notes.Warnings.Add("%s does nothing without --feature-gates %s=true", object, gate)
		}
	}
}

// command injects the same faults again, at the same times.
func (p *Plan) command() string {
	words := append(slices.Clone(p.Command), "--start="+p.Start.Format(time.RFC3339))
	if len(p.ControllerArgs) > 0 {
		words = append(append(words, "--"), p.ControllerArgs...)
	}
	return shellescape.QuoteCommand(words)
}

// prices is empty if no cost can be told.
func (p *Plan) prices() string {
	if p.instanceTypes.Approximate {
		return ""
	}
	return "the prices of " + cmp.Or(strings.Join(p.instanceTypes.Sources, " and "), "no type")
}

// stuckAfter is longer than Kubernetes takes to give up on a node's pods, and to have them run on a new one.
func (p *Plan) stuckAfter() time.Duration {
	start, stop := p.slowestPod()
	return 5*time.Minute + p.BootTime + start + stop
}

// slowestPod is the longest that a pod takes to be available, and to stop. Both are bounded, so that one workload with
// a grace period of a day does not hide all that is stuck.
func (p *Plan) slowestPod() (start, stop time.Duration) {
	for _, w := range p.fleet.Workloads {
		start, stop = max(start, w.ReadyAfter+w.MinReady), max(stop, w.StopsAfter)
	}
	return p.PodStartTime + min(start, time.Hour), min(stop, 15*time.Minute)
}

// settling is how long before the scenario the cluster starts.
func (p *Plan) settling() time.Duration {
	start, _ := p.slowestPod()
	return (4*time.Minute + p.BootTime + start).Truncate(time.Minute)
}
