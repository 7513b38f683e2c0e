// Package rehearsal runs a user's NodePools and workloads through a scenario, on the embedded cluster.
package rehearsal

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/answer"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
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
	Start    time.Time
	Length   time.Duration
	Seed     int64
	// Settings are complete. RepairsFrom names the file of their repair policies, if any.
	Settings               provider.Settings
	RepairsFrom            string
	BootTime, PodStartTime time.Duration
	// InstanceTypes is the user's catalogue, if any.
	InstanceTypes string
	Goals         answer.Goals
	// Command injects the same faults again.
	Command string
}

// Plan is a rehearsal that is ready to run.
type Plan struct {
	Options
	Notes report.Notes

	fleet         *fleet.Fleet
	instanceTypes *instancetypes.Market
	// events are the scenario's and the edits of --then, in order of time. The fleet has a batch for each, after its first.
	events []scenario.Event
	// faults are those that the scenario may inject, for the cluster to check before it begins.
	faults []*fleet.Object
}

// Read reads the user's files, and touches nothing. Even with an error, the plan has notes on what was left out.
func Read(opts Options) (*Plan, error) {
	p := &Plan{Options: opts}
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
		return p, p.prune()
	}
	return p, nil
}

// ChooseInstanceTypes decides what the cloud sells, given Karpenter's file of AWS's types, and all that follows from that.
func (p *Plan) ChooseInstanceTypes(awsInstanceTypes string) (err error) {
	if p.instanceTypes, err = instancetypes.Open(p.fleet, instancetypes.Files{AWS: awsInstanceTypes, Own: p.InstanceTypes}, &p.Notes); err != nil {
		return err
	}
	faults, err := scenario.Faults(p.events, p.instanceTypes.Zones)
	for _, d := range faults {
		p.faults = append(p.faults, &fleet.Object{Unstructured: d.Unstructured, Place: d.Place()})
	}
	p.warn()
	return err
}

func (p *Plan) warn() {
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

// prices is empty if no cost can be told.
func (p *Plan) prices() string {
	if p.instanceTypes.Approximate {
		return ""
	}
	return "the prices of " + cmp.Or(strings.Join(p.instanceTypes.Sources, " and "), "no type")
}

// stuckAfter is longer than Kubernetes takes to give up on a node's pods, and to have them run on a new one.
func (p *Plan) stuckAfter() time.Duration { return 5*time.Minute + p.BootTime + p.PodStartTime }

// settling is how long before the scenario the cluster starts.
func (p *Plan) settling() time.Duration {
	return (4*time.Minute + p.BootTime + p.PodStartTime).Truncate(time.Minute)
}
