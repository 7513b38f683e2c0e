package control

import (
	"context"
	"net/http"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

const (
	nowPath  = "/clock"
	skipPath = "/clock/skip"
	downPath = "/down"
)

// Owner is a process that keeps a cluster up in the background.
type Owner interface {
	// Now is the time in the cluster.
	Now() time.Time
	// Skip passes d of that time, or as much of it as it can before ctx ends.
	Skip(ctx context.Context, d time.Duration) error
	// Down returns once the cluster is gone.
	Down() error
}

// ServeOwner serves the owner, and the controller of its cluster, until Shutdown or Close.
func ServeOwner(owner Owner, controller provider.Controller) (*Server, error) {
	mux := http.NewServeMux()
	mux.Handle("/", routes(controller))
	mux.Handle("GET "+nowPath, handler(func(*http.Request) (string, error) {
		return owner.Now().Format(time.RFC3339Nano), nil
	}))
	mux.Handle("POST "+skipPath+"/{duration}", handler(func(r *http.Request) (string, error) {
		d, err := time.ParseDuration(r.PathValue("duration"))
		if err != nil {
			return "", err
		}
		return "", owner.Skip(r.Context(), d)
	}))
	mux.Handle("POST "+downPath, handler(func(*http.Request) (string, error) { return "", owner.Down() }))
	return serve(mux)
}

// Shutdown is Close, after the calls that are under way have had a moment to answer.
func (s *Server) Shutdown() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_ = s.http.Shutdown(ctx) // Close ends what is left
	return s.Close()
}

// Now asks an Owner for the time in its cluster.
func (c *Client) Now(ctx context.Context) (time.Time, error) {
	text, err := c.call(ctx, http.MethodGet, nowPath, nil)
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339Nano, text)
}

// Skip asks an Owner to pass d of its cluster's time. The skipping stops when ctx ends.
func (c *Client) Skip(ctx context.Context, d time.Duration) error {
	_, err := c.call(ctx, http.MethodPost, skipPath+"/"+d.String(), nil)
	return err
}

// Down asks an Owner to remove its cluster, and returns once that is gone.
func (c *Client) Down(ctx context.Context) error {
	_, err := c.call(ctx, http.MethodPost, downPath, nil)
	return err
}
