package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// AwaitTimeout bounds Await. It is long because several clusters may share two busy cores.
const AwaitTimeout = 5 * time.Minute

// Await repeats a step until it succeeds. If it never does, the error includes the step's last.
func Await(ctx context.Context, what string, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, AwaitTimeout, fmt.Errorf("gave up after %s", AwaitTimeout))
	defer cancel()
	var last error
	if err := wait.PollUntilContextCancel(ctx, time.Second/4, true, func(ctx context.Context) (bool, error) {
		err := step(ctx)
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	}); err != nil {
		return errors.Join(fmt.Errorf("waiting for %s: %w", what, context.Cause(ctx)), last)
	}
	return nil
}
