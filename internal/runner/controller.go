package runner

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

func (o Options) complete(settings provider.Settings) provider.Settings {
	if o.Complete == nil {
		return settings
	}
	return o.Complete(settings)
}

// groupOf is the same for equal settings, and is never empty.
func groupOf(settings provider.Settings) string { return string(lo.Must(json.Marshal(settings))) }

// controller is a cluster's controller as both the runner and the specs use it. It completes the settings of every
// start, and remembers them.
type controller struct {
	provider.Controller
	complete func(provider.Settings) provider.Settings
	// served counts the specs that have begun since its last start.
	served atomic.Int32

	mu sync.Mutex
	// group is that of the settings that it runs with, or empty if it may be down.
	group    string
	settings provider.Settings
}

func (c *controller) Kill(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.group = ""
	return c.Controller.Kill(ctx)
}

func (c *controller) Start(ctx context.Context, settings provider.Settings) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.group, settings = "", c.complete(settings)
	if err := c.Controller.Start(ctx, settings); err != nil {
		return err
	}
	c.group, c.settings = groupOf(settings), settings
	c.served.Store(0)
	return nil
}

func (c *controller) running() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.group
}

// current returns the settings that it runs with, or nil if it may be down.
func (c *controller) current() *provider.Settings {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.group == "" {
		return nil
	}
	return new(c.settings)
}
