package scenario

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// Cluster is what a scenario is played on.
type Cluster interface {
	// WaitUntil returns at that time from the start of the scenario.
	WaitUntil(ctx context.Context, at time.Duration) error
	KillController(ctx context.Context) error
	StartController(ctx context.Context) error
	// Apply applies the manifests of an event, which has that index.
	Apply(ctx context.Context, i int, event Event) error
	Inject(ctx context.Context, f manifest.Document) error
	// Zones returns all of them, and the one with the most pods.
	Zones() (all []string, main string)
}

// Play takes a cluster through events, which are in order of time.
func Play(ctx context.Context, cluster Cluster, events []Event, seed int64) error {
	aimer := newAimer(seed)
	for i, event := range events {
		err := cluster.WaitUntil(ctx, event.At)
		if err == nil && event.Kill {
			err = cluster.KillController(ctx)
		}
		if err == nil && event.Start {
			err = cluster.StartController(ctx)
		}
		if err == nil && len(event.Manifests) > 0 {
			err = cluster.Apply(ctx, i, event)
		}
		if err != nil {
			return err
		}
		zones, mainZone := cluster.Zones()
		faults, err := aimer.aim(event.Faults, zones, mainZone)
		for _, f := range faults {
			if err := cluster.Inject(ctx, f); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Faults returns the Faults of the events, aimed at any of the zones, so that they can be checked before Play.
func Faults(events []Event, zones []string) ([]manifest.Document, error) {
	given := lo.Uniq(lo.FlatMap(events, func(event Event, _ int) []manifest.Document { return event.Faults }))
	return newAimer(0).aim(given, zones, zones[0])
}

// aimer gives Faults their zones, their seeds, and names that are not taken.
type aimer struct {
	random *rand.Rand
	taken  map[string]bool
}

func newAimer(seed int64) aimer { return aimer{random(seed, -1), map[string]bool{}} }

func (a aimer) aim(faults []manifest.Document, zones []string, mainZone string) (aimed []manifest.Document, _ error) {
	variables := map[string]string{"MAIN_ZONE": mainZone, "ANY_ZONE": zones[a.random.IntN(len(zones))]}
	for _, given := range faults {
		d, err := given.Strict(func(name string) (string, bool) {
			if value, ours := variables[name]; ours {
				return value, true
			}
			return os.LookupEnv(name)
		})
		var typed fault.Fault
		if err == nil {
			err = d.Decode(&typed)
		}
		if err != nil {
			return nil, err
		}
		if typed.Spec.Type.Layer() == "" {
			return nil, d.Errorf([]string{"spec", "type"}, "%q is no type of fault; the types are %s", typed.Spec.Type,
				strings.Join(lo.Map(fault.Types(), func(info fault.TypeInfo, _ int) string { return string(info.Type) }), ", "))
		}
		if spec := d.Part("spec").Object; spec["seed"] == nil {
			spec["seed"] = a.random.Int64N(1_000_000_000)
		}
		stem := cmp.Or(typed.Name, lo.KebabCase(string(typed.Spec.Type)))
		name := stem
		for n := 2; a.taken[name]; n++ {
			name = fmt.Sprint(stem, "-", n)
		}
		d.Object["metadata"], a.taken[name] = map[string]any{"name": name}, true
		aimed = append(aimed, d)
	}
	return aimed, nil
}
