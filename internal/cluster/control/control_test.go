package control_test

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/clock"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/control"
)

// controller records its calls. A killed one has no metrics.
type controller struct {
	started chan provider.Settings
	killed  chan struct{}
	during  func()
}

func (c *controller) Kill(context.Context) error {
	c.during()
	close(c.killed)
	return nil
}

func (c *controller) Start(_ context.Context, settings provider.Settings) error {
	c.started <- settings
	return nil
}

func (c *controller) Metrics(context.Context) (string, error) {
	select {
	case <-c.killed:
		return "", errors.New("the controller is down:\n    its last line")
	default:
		return "nodes_total 3\n", nil
	}
}

func serve(t *testing.T, during func()) (*controller, *control.Server) {
	served := &controller{started: make(chan provider.Settings, 1), killed: make(chan struct{}), during: during}
	server, err := control.Serve(served)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = server.Close() })
	return served, server
}

func TestCallsAndErrorsArriveWhole(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	served, server := serve(t, func() {})
	client := control.NewClient(server.Path())

	settings := provider.Settings{
		FeatureGates: map[string]bool{"NodeRepair": false},
		Repairs:      []provider.RepairPolicy{{Condition: "Ready", Toleration: time.Minute, DrainBound: new(time.Duration)}},
	}
	g.Expect(client.Start(ctx, settings)).To(Succeed())
	g.Expect(served.started).To(Receive(Equal(settings)))
	g.Expect(client.Metrics(ctx)).To(Equal("nodes_total 3\n"))
	g.Expect(client.Kill(ctx)).To(Succeed())
	g.Expect(client.Metrics(ctx)).Error().To(MatchError("the controller is down:\n    its last line"))

	g.Expect(server.Close()).To(Succeed())
	g.Expect(server.Path()).NotTo(BeAnExistingFile())
	g.Expect(client.Kill(ctx)).To(MatchError(ContainSubstring("calling the cluster's owner")))
}

func TestTheClockIsHeldDuringACall(t *testing.T) {
	g := NewWithT(t)
	skipping, err := clock.Start(clock.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	defer skipping.Close()
	t.Setenv(clock.Variable, skipping.Env()[len(clock.Variable+"="):])
	skip := func(timeout time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		return skipping.Skip(ctx, time.Hour)
	}

	during := make(chan error, 1)
	_, server := serve(t, func() { during <- skip(200 * time.Millisecond) })
	g.Expect(control.NewClient(server.Path()).Kill(t.Context())).To(Succeed())
	g.Expect(during).To(Receive(MatchError(context.DeadlineExceeded)))
	g.Expect(skip(time.Minute)).To(Succeed())
}
