package embedded

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Put writes an object's JSON straight to etcd, under a key such as "pods/default/web".
type Put func(key string, object []byte) error

// Restore lets work write objects as restoring a backup would. Only so can they have the age that they had in another
// cluster, since the API server stamps all that it creates. Meanwhile the controller manager is down, so that it acts
// on no half-written state. After an error it stays down.
func (c *Cluster) Restore(ctx context.Context, work func(Put) error) error {
	c.kill(managerName)
	etcd := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", c.private.Path(etcdSocket))
	}}
	defer etcd.CloseIdleConnections()
	if err := work(func(key string, object []byte) error { return put(ctx, etcd, key, object) }); err != nil {
		return err
	}
	// By making this again, the manager shows that it is at work.
	if err := c.client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Delete(ctx, "default", metav1.DeleteOptions{}); err != nil {
		return err
	}
	return c.launch(ctx, c.manager(), c.managerReady)
}

func put(ctx context.Context, etcd http.RoundTripper, key string, object []byte) error {
	body, err := json.Marshal(map[string][]byte{"key": []byte("/registry/" + key), "value": object})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://etcd/v3/kv/put", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := etcd.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("storing %s: %w", key, err)
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("storing %s: etcd answers %s: %s", key, response.Status, answer)
	}
	return nil
}
