package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/clock"
)

// Client calls a Server. In a process on the skipping clock, no time skips during a call.
type Client struct{ http *http.Client }

var _ provider.Controller = (*Client)(nil)

// NewClient returns a client of the socket at path.
func NewClient(path string) *Client {
	return &Client{http: &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		},
	}}}
}

// Kill ends the controller without warning, and keeps it down.
func (c *Client) Kill(ctx context.Context) error {
	_, err := c.call(ctx, http.MethodPost, killPath, nil)
	return err
}

// Start restarts the controller with these settings, and returns once it is working.
func (c *Client) Start(ctx context.Context, settings provider.Settings) error {
	body, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	_, err = c.call(ctx, http.MethodPost, startPath, body)
	return err
}

// Metrics returns the controller's metrics in Prometheus' text format.
func (c *Client) Metrics(ctx context.Context) (string, error) {
	return c.call(ctx, http.MethodGet, metricsPath, nil)
}

func (c *Client) call(ctx context.Context, method, path string, body []byte) (string, error) {
	if dir := os.Getenv(clock.Variable); dir != "" {
		release, err := clock.Hold(dir)
		if err != nil {
			return "", err
		}
		defer release()
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://sawhorse"+path, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return "", fmt.Errorf("calling the cluster's owner: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return "", fmt.Errorf("reading the answer of the cluster's owner: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return "", errors.New(strings.TrimSpace(string(text)))
	}
	return string(text), nil
}
