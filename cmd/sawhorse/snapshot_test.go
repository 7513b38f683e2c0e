package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded/embeddedtest"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
)

// kubeconfigFor returns a file whose current context, live, is that server's.
func kubeconfigFor(t *testing.T, server http.Handler) string {
	serving := httptest.NewServer(server)
	t.Cleanup(serving.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	const text = `current-context: live
clusters: [{name: live, cluster: {server: %q}}]
contexts: [{name: live, context: {cluster: live}}]`
	lo.Must0(os.WriteFile(path, fmt.Appendf(nil, text, serving.URL), 0o600))
	return path
}

func TestASnapshotThatFailsLeavesNothing(t *testing.T) {
	live := " --kubeconfig " + kubeconfigFor(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Chdir(t.TempDir())
	for args, want := range map[string]string{
		"-o out.yaml":                        "the current one is never assumed.* has live",
		"-o out.yaml --context lve":          `no context "lve"`,
		"--context live":                     "with -o FILE",
		"--context live -o nowhere/out.yaml": "cannot write nowhere/out.yaml: no such file",
		"--context live -o out.yaml":         "credentials",
	} {
		g := NewWithT(t)
		status, output := sawhorse(t, strings.Fields("snapshot "+args+live)...)
		g.Expect(output).To(MatchRegexp(want), args)
		g.Expect(status).To(Equal(2), args)
		g.Expect(os.ReadDir(".")).To(BeEmpty())
	}
}

func placement(pods []*corev1.Pod) map[string]string {
	return lo.SliceToMap(pods, func(pod *corev1.Pod) (string, string) { return pod.Name, pod.Spec.NodeName })
}

func ages(claims []*karpv1.NodeClaim) map[string]string {
	return lo.SliceToMap(claims, func(claim *karpv1.NodeClaim) (string, string) {
		return claim.Name, fmt.Sprint(claim.Status.NodeName, " since ", claim.CreationTimestamp.UTC())
	})
}

func TestASnapshotRehearsesWithTheSameNodesAndPlacement(t *testing.T) {
	live := embeddedtest.Start(t)
	g, ctx := NewWithT(t), t.Context()
	for _, object := range lo.Must(manifest.Load("testdata/fifty-nodes.yaml")) {
		g.Expect(live.Client.Create(ctx, object.DeepCopy())).To(Succeed())
	}
	var pods corev1.PodList
	var claims karpv1.NodeClaimList
	live.Await(t, 5*time.Minute, func() error {
		g.Expect(live.Client.List(ctx, &pods)).To(Succeed())
		g.Expect(live.Client.List(ctx, &claims)).To(Succeed())
		if ready := lo.CountBy(lo.ToSlicePtr(pods.Items), history.Serving); ready != 104 || len(claims.Items) != 50 {
			return fmt.Errorf("%d pods are Ready, on %d nodes", ready, len(claims.Items))
		}
		return nil
	})
	live.Skip(t, 5*time.Second) // for the last node to be initialized

	proxy := httputil.NewSingleHostReverseProxy(lo.Must(url.Parse(live.Config().Host)))
	proxy.Transport = lo.Must(rest.TransportFor(live.Config()))
	kubeconfig := kubeconfigFor(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || strings.Contains(r.URL.Path, "secrets") || strings.Contains(r.URL.Path, "configmaps") {
			t.Errorf("the snapshot sent %s %s", r.Method, r.URL)
		}
		proxy.ServeHTTP(w, r)
	}))
	file, dir := filepath.Join(t.TempDir(), "snapshot.yaml"), t.ArtifactDir()
	status, output := sawhorse(t, "snapshot", "--kubeconfig", kubeconfig, "--context", "live", "-o", file)
	g.Expect(output).To(HaveSuffix("Saved 1 NodePool, 50 nodes and 104 pods\n"))
	g.Expect(status).To(BeZero())
	g.Expect(os.ReadFile(file)).NotTo(ContainSubstring("hunter2"))
	g.Expect(live.Close(ctx)).To(Succeed())

	status, output = sawhorse(t, "rehearse", "-f", file, "--scenario", "quiet", "--for", "2m", "--artifacts", filepath.Join(dir, "results"))
	g.Expect(status).To(BeZero(), output)
	recorded := lo.Must(history.Read(lo.Must(os.Open(filepath.Join(dir, "results", "rehearsal", artifacts.HistoryFile)))))
	g.Expect(ages(recorded.NodeClaims().Ever())).To(Equal(ages(lo.ToSlicePtr(claims.Items))))
	g.Expect(recorded.NodeClaims().Ever()).To(HaveEach(WithTransform(func(claim *karpv1.NodeClaim) bool {
		return history.Staying(claim) && history.ClaimCondition(claim, karpv1.ConditionTypeDrifted).Status == ""
	}, BeTrue())))
	g.Expect(placement(recorded.Pods().Ever())).To(Equal(placement(lo.ToSlicePtr(pods.Items))))
	g.Expect(lo.CountBy(recorded.Pods().Current(), history.Serving)).To(Equal(104))
	g.Expect(lo.CountBy(recorded.Pods().Current(), func(pod *corev1.Pod) bool { return len(pod.OwnerReferences) == 1 })).To(Equal(103))
}

func TestAnExportTellsWhichNodesGoAndWhen(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out tests that start a cluster")
	}
	g, dir := NewWithT(t), t.ArtifactDir()
	status, output := sawhorse(t, "rehearse", "-f", "testdata/exported.yaml", "--scenario", "quiet", "--for", "20m", "--artifacts", dir)
	t.Log(output)
	g.Expect(status).To(BeZero())
	answer := lo.Must(report.Read(dir)).Rehearsal
	went := func(node, reason string, after time.Duration) OmegaMatcher {
		return And(HaveField("Name", node), HaveField("Reason", reason), HaveField("At", And(BeNumerically(">=", after.Seconds()), BeNumerically("<", after.Seconds()+60))))
	}
	// The drifted node goes once its replacement has booted.
	g.Expect(answer.Nodes.Replaced).To(HaveExactElements(went("stale", "Drifted", time.Minute), went("old", "Expired", 10*time.Minute), went("idle", "Empty", 15*time.Minute)))
	g.Expect(answer.Cost.PerHourAtStart).To(BeNumerically("~", 4*0.096, 0.001))
	g.Expect(answer.Workloads).To(ContainElements(
		And(HaveField("Name", "Deployment kube-system/dns"), HaveField("Lowest.Ready", 1)),
		And(HaveField("Name", "ReplicaSet shop/orders-1"), HaveField("Lowest.Ready", 0), HaveField("Recovered", true)),
	))
}
