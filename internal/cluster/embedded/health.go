package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// direct uses no proxy, and keeps no connection that a restart would break. Compression would only cost CPU.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

// Hung says why a cluster makes no progress. It names, with the end of its log, a component that has died, or else each
// process that keeps the clock from skipping, or else one that fails its health check. It is nil if it finds no fault.
func (c *Cluster) Hung(ctx context.Context) error {
	var busy []error
	for _, ch := range c.running() {
		if c.clock != nil && slices.Contains(c.clock.Busy(hungAfter), ch.PID()) {
			busy = append(busy, ch.Failure("is never idle, so no time can be skipped"))
		}
	}
	if err := cmp.Or(context.Cause(c.alive), errors.Join(busy...)); err != nil {
		return err
	}
	defer c.hold()()
	checks := map[string]func(context.Context) error{
		etcdName: c.etcdReady, apiServerName: c.apiServerReady, cloudName: c.readyz(cloudName), controllerName: c.readyz(controllerName),
	}
	for _, ch := range c.running() { // in the order of their start, so that a cause comes before its effects
		if check, ok := checks[ch.Name()]; ok {
			checking, cancel := context.WithTimeout(ctx, hungAfter)
			err := check(checking)
			cancel()
			if err != nil {
				return ch.Failure(fmt.Sprintf("fails its health check (%v)", err))
			}
		}
	}
	return nil
}

func (c *Cluster) etcdListens(context.Context) error {
	_, err := os.Stat(c.private.Path(etcdSocket))
	return err
}

func (c *Cluster) etcdReady(ctx context.Context) error {
	_, err := get(ctx, &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", c.private.Path(etcdSocket))
		},
	}}, "http://localhost/health")
	return err
}

func (c *Cluster) apiServerReady(ctx context.Context) error {
	return c.client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}

// managerReady looks for the work of the controller manager, without which no pod is admitted.
func (c *Cluster) managerReady(ctx context.Context) error {
	_, err := c.client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
	return err
}

func (c *Cluster) readyz(component string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := get(ctx, direct, "http://"+c.ports[component].address()+"/readyz")
		return err
	}
}

// explainingTransport fails a request with the death of a component, if that is why it failed.
type explainingTransport struct {
	http.RoundTripper
	alive context.Context
}

func (t explainingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil && request.URL.Path != "/readyz" { // which is asked before the API server listens
		select {
		case <-t.alive.Done():
			// This leaves out the end of the log, since client-go retries an error that mentions a closed connection.
			if died, ok := errors.AsType[death](context.Cause(t.alive)); ok {
				err = fmt.Errorf("%s ended unexpectedly, and its log says why", died.component)
			}
		case <-request.Context().Done():
		case <-time.After(time.Second): // a connection breaks a moment before its process is seen to have ended
		}
	}
	return response, err
}

func get(ctx context.Context, client *http.Client, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s: %s", url, response.Status, body)
	}
	return string(body), err
}
