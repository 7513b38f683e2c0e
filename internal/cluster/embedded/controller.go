package embedded

import (
	"context"
	"fmt"
	"slices"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

// Kill ends Karpenter without warning, and keeps it down.
func (c *Cluster) Kill(context.Context) error {
	c.restarting.Lock()
	defer c.restarting.Unlock()
	defer c.hold()()
	c.kill(controllerName)
	return nil
}

// Start kills Karpenter if it runs, starts it with these settings, and returns once it is ready. If it does not
// start, it stays down and the rest of the cluster goes on.
func (c *Cluster) Start(ctx context.Context, settings provider.Settings) error {
	env, err := kwok.ControllerEnv(settings)
	if err != nil {
		return err
	}
	c.restarting.Lock()
	defer c.restarting.Unlock()
	defer c.hold()()
	c.kill(controllerName)

	spec := c.component(controllerName, c.opts.Binaries.Controller,
		fmt.Sprint("--metrics-port=", c.ports[metricsName].number()),
		fmt.Sprint("--health-probe-port=", c.ports[controllerName].number()))
	if c.opts.Provider != nil {
		spec.Dir = c.opts.Binaries.ProviderDir
		c.opts.Provider.configure(&spec, settings)
	}
	// The only controller needs no election, and its successor would have to wait out the lease.
	spec.Env = append(spec.Env, "KUBECONFIG="+c.Kubeconfig(), "DISABLE_LEADER_ELECTION=true")
	spec.Env = slices.Concat(spec.Env, env, c.opts.fleetEnv(), c.opts.ControllerEnv)
	controller, err := c.spawn(spec, false)
	if err != nil {
		return err
	}
	if err := c.awaitReady(ctx, controller, c.readyz(controllerName)); err != nil {
		controller.Kill()
		return err
	}
	controller.required.Store(true)
	select {
	case <-controller.Done(): // too early for the cluster to have noticed
		return controller.Died()
	default:
		return nil
	}
}

// MetricsURL is where Karpenter serves its metrics. It stays the same across restarts.
func (c *Cluster) MetricsURL() string { return "http://" + c.ports[metricsName].address() + "/metrics" }

// Metrics returns Karpenter's metrics in Prometheus' text format.
func (c *Cluster) Metrics(ctx context.Context) (string, error) {
	defer c.hold()()
	text, err := get(ctx, direct, c.MetricsURL())
	if err != nil {
		return "", fmt.Errorf("reading the controller's metrics: %w", err)
	}
	return text, nil
}
