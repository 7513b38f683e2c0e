package kind

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pollInterval = 250 * time.Millisecond
	// patience bounds each step of a start. It is long because several clusters may share two busy cores.
	patience = 5 * time.Minute
)

// hopeless is an error that waiting will not cure.
type hopeless struct{ error }

// waitFor polls until done says so. An error from done is retried unless it is hopeless, and the last one is reported.
func waitFor(ctx context.Context, what string, limit time.Duration, done wait.ConditionWithContextFunc) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, limit, true, func(ctx context.Context) (bool, error) {
		ok, err := done(ctx)
		if errors.As(err, &hopeless{}) {
			return false, err
		}
		if ctx.Err() == nil {
			last = err
		}
		return ok && err == nil, nil
	})
	switch {
	case err == nil || errors.As(err, &hopeless{}):
		return err
	case ctx.Err() != nil:
		return errors.Join(fmt.Errorf("waiting for %s: %w", what, context.Cause(ctx)), last)
	default:
		return errors.Join(fmt.Errorf("waited %s in vain for %s", limit, what), last)
	}
}

// retry repeats a step that is safe to repeat until it succeeds.
func retry(ctx context.Context, what string, step func(context.Context) error) error {
	return waitFor(ctx, what, patience, func(ctx context.Context) (bool, error) { return true, step(ctx) })
}
