package existing

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// echoServer is an API server that accepts one token, and answers a creation with what it was sent.
type echoServer struct {
	*httptest.Server
	token atomic.Value
}

func startEchoServer(t *testing.T, token string) *echoServer {
	s := &echoServer{}
	s.token.Store(token)
	s.Server = httptest.NewTLSServer(s)
	t.Cleanup(func() { s.Close() })
	return s
}

func (s *echoServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != fmt.Sprint("Bearer ", s.token.Load()) {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
	w.Header().Set("Connection", "close")
	_, _ = w.Write(lo.Must(io.ReadAll(r.Body)))
}

func (s *echoServer) connect(t *testing.T, user string) (_ *Connection, kubeconfig string) {
	kubeconfig = filepath.Join(t.TempDir(), "config")
	lo.Must0(os.WriteFile(kubeconfig, fmt.Appendf(nil, `
clusters: [{name: test, cluster: {server: %q, insecure-skip-tls-verify: true}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
users: [{name: test, user: %s}]`, s.URL, user), 0o600))
	c, err := Connect(kubeconfig, "test")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return c, kubeconfig
}

var echoed = HaveField("Name", "echo")

func (c *Connection) echo(ctx context.Context) (*corev1.Namespace, error) {
	return c.typed.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "echo"}}, metav1.CreateOptions{})
}

func TestAnExpiredOIDCTokenIsRenewedAndSaved(t *testing.T) {
	expiring := func(at time.Time) string {
		return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, at.Unix())) + ".c2ln"
	}
	fresh := expiring(time.Now().Add(time.Hour))
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"token_endpoint": "http://%s/token", "access_token": "a", "id_token": %q, "refresh_token": "rotated"}`, r.Host, fresh)
	}))
	defer issuer.Close()
	c, kubeconfig := startEchoServer(t, fresh).connect(t, fmt.Sprintf(
		"{auth-provider: {name: oidc, config: {idp-issuer-url: %q, client-id: test, id-token: %q, refresh-token: first}}}", issuer.URL, expiring(time.Now())))

	g := NewWithT(t)
	g.Expect(c.echo(t.Context())).To(echoed)
	g.Expect(os.ReadFile(kubeconfig)).To(And(ContainSubstring("refresh-token: rotated"), ContainSubstring(`current-context: ""`)))
}

func TestARequestOutlastsATokenThatExpires(t *testing.T) {
	g, server, credential := NewWithT(t), startEchoServer(t, ""), filepath.Join(t.TempDir(), "credential")
	c, _ := server.connect(t, fmt.Sprintf("{exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: cat, args: [%q]}}", credential))
	for _, token := range []string{"first", "second"} {
		server.token.Store(token)
		text := fmt.Appendf(nil, `{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}`, token)
		g.Expect(os.WriteFile(credential, text, 0o600)).To(Succeed())
		g.Expect(c.echo(t.Context())).To(echoed)
	}
}

func TestATokenThatNeverWorkedIsRefusedAtOnce(t *testing.T) {
	c, _ := startEchoServer(t, "right").connect(t, "{token: wrong}")
	ctx, cancel := context.WithTimeout(t.Context(), longestOutage/4)
	defer cancel()
	_, err := c.echo(ctx)
	NewWithT(t).Expect(err).To(Satisfy(apierrors.IsUnauthorized))
}

func TestARequestOutlastsARestartOfTheAPIServer(t *testing.T) {
	g, server := NewWithT(t), startEchoServer(t, "right")
	c, _ := server.connect(t, "{token: right}")
	g.Expect(c.echo(t.Context())).To(echoed)

	server.Close()
	answer := make(chan error, 1)
	go func() { answer <- lo.T2(c.echo(t.Context())).B }()
	g.Consistently(answer).Within(time.Second).ShouldNot(Receive())
	server.Server = &httptest.Server{Listener: lo.Must(net.Listen("tcp", server.Listener.Addr().String())), Config: &http.Server{Handler: server}}
	server.StartTLS()
	g.Eventually(answer).Within(time.Minute).Should(Receive(Succeed()))
}
