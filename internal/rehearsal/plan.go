// Package rehearsal runs a user's NodePools and workloads through a scenario, on the embedded cluster.
package rehearsal

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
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
	// cues are in order of time.
	cues []cue
}

// cue is an event of the scenario, or an edit.
type cue struct {
	scenario.Event
	// source names the file of an edit.
	source          string
	objects, faults []*fleet.Object
}

// Read reads the user's files, and touches nothing. Even with an error, the plan has notes on what was left out.
func Read(opts Options) (*Plan, error) {
	p := &Plan{Options: opts}
	script, err := scenario.Load(opts.Scenario)
	if err != nil {
		return p, err
	}
	events, err := script.Events(opts.Length, opts.Seed, &p.Notes)
	if err != nil {
		return p, err
	}
	p.cues = lo.Map(events, func(event scenario.Event, _ int) cue { return cue{Event: event} })
	first, err := fleet.Read(opts.Files, opts.Stdin, &p.Notes)
	if err != nil {
		return p, err
	}
	for i, path := range opts.Then {
		edit := cue{source: path, Event: scenario.Event{At: opts.Length / time.Duration(len(opts.Then)+1) * time.Duration(i+1)}}
		if edit.Manifests, err = fleet.Read([]string{path}, opts.Stdin, &p.Notes); err != nil {
			return p, err
		}
		if len(edit.Manifests) == 0 {
			return p, fmt.Errorf("--then %s has no manifest; give whole objects, as for kubectl apply", path)
		}
		p.cues = append(p.cues, edit)
	}
	slices.SortStableFunc(p.cues, func(a, b cue) int { return cmp.Compare(a.At, b.At) })

	batches := append([][]manifest.Document{first}, lo.Map(p.cues, func(c cue, _ int) []manifest.Document { return c.Manifests })...)
	if p.fleet, err = fleet.Adapt(batches, &p.Notes); err != nil {
		return p, err
	}
	for i := range p.cues {
		p.cues[i].objects = p.fleet.Batches[i+1]
	}
	return p, nil
}

// Stock decides what the cloud sells, given Karpenter's file of AWS's types, and all that follows from that.
func (p *Plan) Stock(awsInstanceTypes string) (err error) {
	if p.instanceTypes, err = instancetypes.Open(p.fleet, instancetypes.Files{AWS: awsInstanceTypes, Own: p.InstanceTypes}, &p.Notes); err != nil {
		return err
	}
	faults, err := scenario.Aim(lo.Map(p.cues, func(c cue, _ int) scenario.Event { return c.Event }), p.Seed, p.instanceTypes.Zones, p.instanceTypes.MainZone)
	if err != nil {
		return err
	}
	for i := range p.cues {
		p.cues[i].faults = lo.Map(faults[i], func(d manifest.Document, _ int) *fleet.Object {
			return &fleet.Object{Unstructured: d.Unstructured, Place: d.Place()}
		})
	}
	p.warn()
	return nil
}

func (p *Plan) warn() {
	for _, pool := range p.fleet.Pools {
		for _, trap := range traps.In(pool.NodePool, p.Start, func(name corev1.ResourceName) bool { return p.instanceTypes.MayHave(pool.Name, name) }) {
			place := pool.Source.Errorf(trap.Path, "")
			p.Notes.Warnings.Add("NodePool %s, %s (%s:%d): %s", pool.Name, place.Field, place.File, place.Line, trap.Problem)
		}
	}
	for _, object := range slices.Concat(p.fleet.Batches...) {
		gate := map[string]string{"NodeOverlay": "NodeOverlay", "CapacityBuffer": "CapacityBuffer"}[object.GetKind()]
		if lo.SomeBy(p.fleet.Pools, func(pool *fleet.Pool) bool {
			return pool.Source.Unstructured == object.Unstructured && pool.Spec.Replicas != nil
		}) {
			gate = "StaticCapacity"
		}
		if gate != "" && !p.Settings.FeatureGates[gate] {
			p.Notes.Warnings.Add("%s does nothing without --feature-gates %s=true", object, gate)
		}
	}
}

// prices is empty if no cost can be told.
func (p *Plan) prices() string {
	return lo.Ternary(p.instanceTypes.Approximate, "", "the prices of "+strings.Join(lo.CoalesceSliceOrEmpty(p.instanceTypes.Sources, []string{"no type"}), " and "))
}

// stuckAfter is longer than Kubernetes takes to give up on a node's pods, and to have them run on a new one.
func (p *Plan) stuckAfter() time.Duration { return 5*time.Minute + p.BootTime + p.PodStartTime }

// settling is how long before the scenario the cluster starts.
func (p *Plan) settling() time.Duration {
	return (4*time.Minute + p.BootTime + p.PodStartTime).Truncate(time.Minute)
}
