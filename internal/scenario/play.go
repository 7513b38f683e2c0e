package scenario

import (
	"context"
	"time"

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
	Delete(ctx context.Context, event Event, named manifest.Document) error
	Inject(ctx context.Context, event Event, f Fault) error
	State(ctx context.Context) (State, error)
}

// Play takes a cluster through events, which are in order of time.
func Play(ctx context.Context, cluster Cluster, events []Event, seed int64) error {
	taken := names{}
	for i, event := range events {
		if err := act(ctx, cluster, i, event); err != nil {
			return err
		}
		if len(event.Faults) == 0 {
			continue
		}
		state, err := cluster.State(ctx)
		if err != nil {
			return err
		}
		// Each event has numbers of its own, so that what one finds in the cluster does not change the next.
		faults, err := state.choose(event, random(seed, -1-i))
		if err != nil {
			return err
		}
		for _, f := range faults {
			if err := cluster.Inject(ctx, event, taken.give(f)); err != nil {
				return err
			}
		}
	}
	return nil
}

// act does all of an event but its Faults.
func act(ctx context.Context, cluster Cluster, i int, event Event) error {
	err := cluster.WaitUntil(ctx, event.At)
	if err == nil && event.Kill {
		err = cluster.KillController(ctx)
	}
	if err == nil && event.Start {
		err = cluster.StartController(ctx)
	}
	for _, named := range event.Deletions {
		if err == nil {
			err = cluster.Delete(ctx, event, named)
		}
	}
	if err == nil && len(event.Manifests) > 0 {
		err = cluster.Apply(ctx, i, event)
	}
	return err
}
