package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// anchorNode is the Node that the fake cloud keeps Ready, whatever happens to the others.
const anchorNode = "sawhorse-anchor"

// direct uses no proxy, and keeps no connection that a restart would break.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func (c *Cluster) healthChecks() map[string]func(context.Context) error {
	return map[string]func(context.Context) error{
		etcdName:       c.etcdReady,
		apiServerName:  c.apiServerReady,
		cloudName:      c.cloudReady,
		controllerName: c.controllerReady,
	}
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

func (c *Cluster) cloudReady(ctx context.Context) error {
	if _, err := get(ctx, direct, "http://"+c.ports.cloudHealth.address()+"/readyz"); err != nil {
		return err
	}
	anchor, err := c.client.CoreV1().Nodes().Get(ctx, anchorNode, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, condition := range anchor.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return nil
		}
	}
	return errors.New("the Node " + anchorNode + " is not Ready")
}

func (c *Cluster) controllerReady(ctx context.Context) error {
	_, err := get(ctx, direct, "http://"+c.ports.controllerHealth.address()+"/readyz")
	return err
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
