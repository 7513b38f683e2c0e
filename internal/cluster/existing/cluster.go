package existing

import (
	"context"
	"errors"
	"io"
	"maps"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
)

// Cluster is an existing cluster for the length of a run. It is not safe for concurrent use.
type Cluster struct {
	survey *Survey
	run    string
	out    io.Writer

	release      func(context.Context) error
	stopWatching context.CancelFunc
	broken       chan error
	// restarted is set once the controller may not be as it was found.
	restarted bool
	// running is nil while the controller may be down.
	running *provider.Settings
}

var _ cluster.Cluster = (*Cluster)(nil)

// Open takes the cluster for a run, and Ensures the settings of its first spec.
func (s *Survey) Open(ctx context.Context, run string, settings provider.Settings, out io.Writer) (_ *Cluster, err error) {
	c := &Cluster{survey: s, run: run, out: out, running: &s.Rules.Existing.Running, broken: make(chan error, 1)}
	if c.release, err = s.hold(ctx, run); err != nil {
		return nil, err
	}
	var watching context.Context
	watching, c.stopWatching = context.WithCancel(ctx)
	err = s.watchCeiling(watching, run, s.Rules.Existing.MaxNodes, func(passed error) {
		select {
		case c.broken <- passed:
		default:
		}
	})
	if err == nil {
		err = c.Ensure(ctx, settings)
	}
	if err != nil {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), cluster.AwaitTimeout)
		defer cancel()
		return nil, errors.Join(err, c.Close(closing))
	}
	return c, nil
}

// Close puts the controller back as it was, removes all that the run has left, and leaves the cluster up.
func (c *Cluster) Close(ctx context.Context) (err error) {
	c.stopWatching()
	if deployment, ok := c.survey.controller.(*Deployment); ok && c.restarted {
		err = deployment.Restore(ctx)
	} else if c.restarted {
		err = c.survey.controller.Start(ctx, c.survey.Rules.Existing.Running)
	}
	return errors.Join(err, c.survey.sweep(ctx, c.survey.knownKinds, c.run, c.out), briefly(ctx, c.release))
}

func (c *Cluster) Kill(ctx context.Context) error {
	if err := c.mayRestart(); err != nil {
		return err
	}
	return c.survey.controller.Kill(ctx)
}

func (c *Cluster) Start(ctx context.Context, settings provider.Settings) error {
	if err := c.mayRestart(); err != nil {
		return err
	}
	if err := c.survey.controller.Start(ctx, settings); err != nil {
		return err
	}
	c.running = &settings
	return nil
}

// Ensure restarts the controller unless it runs with these gates and flags.
func (c *Cluster) Ensure(ctx context.Context, settings provider.Settings) error {
	if c.running != nil && maps.Equal(c.running.FeatureGates, settings.FeatureGates) && maps.Equal(c.running.Flags, settings.Flags) {
		return nil
	}
	return c.Start(ctx, settings)
}

// mayRestart stands behind the rules that skip such specs.
func (c *Cluster) mayRestart() error {
	if c.survey.controller == nil || !c.survey.Rules.Existing.AllowDisruptive {
		return errors.New("restarting Karpenter needs its Deployment, and --allow-disruptive")
	}
	c.restarted, c.running = true, nil
	return nil
}

func (c *Cluster) Metrics(ctx context.Context) (string, error) {
	if c.survey.controller == nil {
		return "", errors.New(noDeployment)
	}
	return c.survey.controller.Metrics(ctx)
}

// Broken yields an error when the run has passed its node ceiling.
func (c *Cluster) Broken() <-chan error { return c.broken }

func (c *Cluster) Kubeconfig() string { return c.survey.Kubeconfig }

// ControllerLog is not kept, since it speaks of other people's objects and may hold secrets.
func (c *Cluster) ControllerLog() string          { return "" }
func (c *Cluster) CloudLog() string               { return "" }
func (c *Cluster) SaveLogs(context.Context) error { return nil }
