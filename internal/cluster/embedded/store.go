package embedded

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
)

// Store writes an object's JSON straight to etcd, as restoring a backup would. Only so can an object have the age that
// it had in another cluster, since the API server stamps all that it creates. The key is like "pods/default/web".
func (c *Cluster) Store(ctx context.Context, key string, object []byte) error {
	put, err := json.Marshal(map[string][]byte{"key": []byte("/registry/" + key), "value": object})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://etcd/v3/kv/put", bytes.NewReader(put))
	if err != nil {
		return err
	}
	etcd := http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", c.private.Path(etcdSocket))
	}}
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
