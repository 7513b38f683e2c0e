package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// flakyServer stands before a cluster's API server, and behaves as that of a managed cluster may.
type flakyServer struct {
	*httptest.Server
	down atomic.Bool
	// oldest is the first resource version from which it can watch.
	oldest atomic.Int64
}

// behindFlakyServer points the flags at one.
func (c *theirCluster) behindFlakyServer() *flakyServer {
	proxy := httputil.NewSingleHostReverseProxy(lo.Must(url.Parse(c.Config().Host)))
	proxy.Transport = lo.Must(rest.TransportFor(c.Config()))
	s := &flakyServer{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		version, _ := strconv.ParseInt(r.URL.Query().Get("resourceVersion"), 10, 64)
		switch {
		case s.down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.Contains(r.URL.Path, "/proxy/"): // its network drops all packets to pods
			<-r.Context().Done()
		case strings.HasSuffix(r.URL.Path, "/log"): // a simulated kubelet has none to give
		case r.URL.Query().Has("watch") && version > 0 && version < s.oldest.Load():
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintln(w, `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	c.t.Cleanup(s.Close)
	kubeconfig := filepath.Join(c.t.TempDir(), "config")
	c.Expect(os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"clusters: [{name: flaky, cluster: {server: %q}}]\ncontexts: [{name: sawhorse, context: {cluster: flaky}}]", s.URL), 0o600)).To(Succeed())
	c.flags = append(c.flags, "--kubeconfig", kubeconfig)
	return s
}

func TestARunOutlastsABlockedMetricsPortAndARestartOfTheAPIServer(t *testing.T) {
	c := startCluster(t, 2*time.Minute)
	server := c.behindFlakyServer()
	for _, object := range lo.Must(manifest.Load("../../internal/cluster/existing/testdata/karpenter.yaml")) {
		c.Expect(c.Client.Create(t.Context(), object.Unstructured)).To(Succeed())
	}
	c.Eventually(func() ([]corev1.Pod, error) {
		var pods corev1.PodList
		err := c.Client.List(t.Context(), &pods)
		return pods.Items, err
	}).Should(ContainElement(HaveField("Status.Phase", corev1.PodRunning)))

	session := c.start("run", "--focus=^(scheduling-01/pod|metrics-01/drifted)$", "--artifacts", t.TempDir())
	c.Eventually(c.claims).WithArguments(ofRuns).ShouldNot(BeEmpty())
	server.down.Store(true)
	server.CloseClientConnections()
	c.Eventually(c.claims).WithArguments(ofRuns).Should(ConsistOf(HaveField("Status.NodeName", Not(BeEmpty()))))
	latest := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "latest"}}
	c.Expect(c.Client.Create(t.Context(), latest)).To(Succeed())
	server.oldest.Store(lo.Must(strconv.ParseInt(latest.ResourceVersion, 10, 64)))
	server.down.Store(false)

	c.Expect(c.ended(session, 0)).To(And(
		ContainSubstring("Sawhorse cannot read Karpenter's metrics"), ContainSubstring("the history has a gap"), ContainSubstring("1 passed, 0 failed, 1 skipped")))
}
