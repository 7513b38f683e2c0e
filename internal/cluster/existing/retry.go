package existing

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// longestOutage is how long a request waits for an API server that restarts, or for a credential to be renewed.
const longestOutage = 2 * time.Minute

// withRetries returns a config whose requests outlast such an outage. The retries must wrap the credentials, which
// client-go renews only after a request has failed, and so the config has them in its transport alone.
func withRetries(config *rest.Config) (*rest.Config, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	authenticating, err := rest.TransportFor(config)
	return &rest.Config{Host: server.String(), Transport: &retrying{next: authenticating}, QPS: -1, WarningHandler: rest.NoWarnings{}}, err
}

type retrying struct {
	next http.RoundTripper
	// reached is set by the first good answer. Until then a failure means a wrong address or credential, and is final.
	reached atomic.Bool
}

func (r *retrying) RoundTrip(request *http.Request) (*http.Response, error) {
	giveUp, repeatable := time.Now().Add(longestOutage), request.Body == nil || request.GetBody != nil
	attempt := request.Clone(request.Context())
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		response, err := r.next.RoundTrip(attempt)
		if err == nil && response.StatusCode < http.StatusBadRequest {
			r.reached.Store(true)
		}
		if !r.reached.Load() || !repeatable || !transient(request, response, err) || time.Now().After(giveUp) {
			return response, err
		}
		if err == nil {
			_ = response.Body.Close() // nothing in it is needed
		}
		select {
		case <-request.Context().Done():
			return nil, errors.Join(err, request.Context().Err())
		case <-time.After(pause):
		}
		attempt = request.Clone(request.Context())
		if request.GetBody != nil {
			if attempt.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// transient reports whether a request failed for a passing reason, and either changes nothing or was not carried out.
func transient(request *http.Request, response *http.Response, err error) bool {
	reads := request.Method == http.MethodGet
	if err != nil {
		network, ok := errors.AsType[*net.OpError](err)
		return request.Context().Err() == nil && (reads || (ok && network.Op == "dial"))
	}
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return true
	case http.StatusServiceUnavailable: // which is also how the API server says that it cannot reach a pod
		return !strings.Contains(request.URL.Path, "/proxy/")
	default:
		return reads && response.StatusCode == http.StatusBadGateway
	}
}
