package playground

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/control"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/existing"
)

// What only some kinds of cluster can do.
type (
	clocked interface {
		Now() time.Time
		Skip(ctx context.Context, d time.Duration) error
	}
	metered interface{ MetricsURL() string }
	// lasting is a cluster that may outlive Close.
	lasting interface {
		Delete(ctx context.Context) error
	}
)

// Host is the owner's side: it serves the clusters of one background process.
type Host struct {
	Store
	serving sync.WaitGroup
	used    bool
}

// Used tells whether it has been given a cluster.
func (h *Host) Used() bool { return h.used }

// Wait returns once all its clusters are gone.
func (h *Host) Wait() { h.serving.Wait() }

// Keep is Serve for a cluster that has no claim yet. It is named kept-1, or the next that is free.
func (h *Host) Keep(ctx context.Context, record Record, running cluster.Cluster) (Record, error) {
	claim, err := h.ClaimNumbered("kept", record)
	if err != nil {
		return Record{}, errors.Join(err, running.Close(ctx))
	}
	return h.Serve(ctx, claim, running)
}

// ClaimNumbered claims the name stem-1, or the next that is free.
func (h *Host) ClaimNumbered(stem string, record Record) (*Claim, error) {
	for n := 1; ; n++ {
		record.Name = fmt.Sprint(stem, "-", n)
		if claim, err := h.Claim(record); !errors.Is(err, ErrTaken) {
			return claim, err
		}
	}
}

// Serve takes over a cluster and its claim, even if it fails. It removes them when asked to, when the cluster breaks,
// or when ctx ends.
func (h *Host) Serve(ctx context.Context, claim *Claim, running cluster.Cluster) (Record, error) {
	o := &owner{claim: claim, cluster: running, gone: make(chan struct{})}
	server, err := control.ServeOwner(o, running)
	if err != nil {
		return Record{}, errors.Join(err, o.Down())
	}
	if err := errors.Join(o.announce(ctx), o.publish(server.Path())); err != nil {
		return Record{}, errors.Join(err, o.Down(), server.Close())
	}
	h.used = true
	record := claim.Record
	h.serving.Go(func() {
		var cause error
		select {
		case cause = <-running.Broken():
		case <-ctx.Done():
		case <-o.gone:
		}
		if err := errors.Join(o.end(cause), server.Shutdown()); err != nil {
			fmt.Fprintf(os.Stderr, "Removing the cluster %s: %v\n", record.Name, err)
		}
	})
	return record, nil
}

// owner serves one cluster.
type owner struct {
	claim   *Claim
	cluster cluster.Cluster
	// metrics relays those of a cluster that has no address for them on this machine.
	metrics http.Server

	ending sync.Once
	gone   chan struct{}
	err    error
}

// announce tells specs that take it for an existing cluster what a Deployment would.
func (o *owner) announce(ctx context.Context) error {
	if o.claim.Kind || o.claim.Spec != "" || o.claim.Settings == nil {
		return nil
	}
	connection, err := existing.Connect(o.cluster.Kubeconfig(), "sawhorse")
	if err != nil {
		return err
	}
	return connection.Announce(ctx, o.claim.Karpenter, *o.claim.Settings)
}

func (o *owner) publish(socket string) (err error) {
	if o.claim.Metrics, err = o.metricsURL(); err != nil {
		return err
	}
	kubeconfig, err := os.ReadFile(o.cluster.Kubeconfig())
	if err != nil {
		return err
	}
	if err := os.WriteFile(o.claim.Kubeconfig, kubeconfig, 0o600); err != nil {
		return err
	}
	o.claim.Socket = socket
	return o.claim.store.exclusively(o.claim.write)
}

func (o *owner) metricsURL() (string, error) {
	if local, ok := o.cluster.(metered); ok {
		return local.MetricsURL(), nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("serving the metrics: %w", err)
	}
	o.metrics.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, err := o.cluster.Metrics(r.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = io.WriteString(w, text)
	})
	go func() { _ = o.metrics.Serve(listener) }()
	return fmt.Sprintf("http://%s/metrics", listener.Addr()), nil
}

func (o *owner) Now() time.Time {
	if clock, ok := o.cluster.(clocked); ok {
		return clock.Now()
	}
	return time.Now()
}

func (o *owner) Skip(ctx context.Context, d time.Duration) error {
	clock, ok := o.cluster.(clocked)
	switch {
	case !ok:
		return errors.New("time cannot skip on Kind, whose Kubernetes is not compiled with the skipping clock; wait, or use the embedded cluster")
	case o.claim.RealTime:
		return errors.New("time cannot skip on a cluster that was started with the real clock; wait, or run again without CLOCK=real (--clock)")
	}
	return clock.Skip(ctx, d)
}

func (o *owner) Down() error { return o.end(nil) }

func (o *owner) end(cause error) error {
	o.ending.Do(func() {
		defer close(o.gone)
		remove := o.cluster.Close
		if kept, ok := o.cluster.(lasting); ok {
			remove = kept.Delete
		}
		err := errors.Join(o.metrics.Close(), remove(context.Background()))
		// The record of a cluster that could not be removed stays, so that the next command tries again.
		o.err = errors.Join(err, o.claim.Release(errors.Join(cause, err)))
	})
	return o.err
}
