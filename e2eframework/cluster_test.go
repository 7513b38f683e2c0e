package e2eframework_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/e2e-framework/klient/decoder"
	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/envfuncs"
	"sigs.k8s.io/e2e-framework/pkg/features"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/e2eframework"
)

func TestOptionsThatMakeNoSenseAreRefused(t *testing.T) {
	g := NewWithT(t)
	g.Expect(e2eframework.NewCluster().WithVersion("v1.20.0").Create(t.Context())).Error().To(MatchError(ContainSubstring("not v1.20.0")))
	g.Expect(e2eframework.NewCluster().WithPath("/bin/kind").Create(t.Context())).Error().To(MatchError(ContainSubstring("leave out the path")))
	g.Expect(e2eframework.NewCluster().WithOpts(e2eframework.WithFeatureGates("Nothing=true")).Create(t.Context())).
		Error().To(MatchError(ContainSubstring(`unknown feature gate "Nothing"`)))
	g.Expect(e2eframework.NewCluster().ExportLogs(t.Context(), t.TempDir())).To(MatchError(ContainSubstring("is not up")))
}

// overshoot makes Karpenter break an invariant, by a known bug: pods that arrive together overshoot a limit on nodes.
const overshoot = `
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata: {name: web}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: pause, ports: [{containerPort: 80, hostPort: 80}]}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: web}
spec:
  limits: {nodes: "1"}
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: web}
      requirements: [{key: kubernetes.io/os, operator: In, values: [linux]}]
`

// The Features are meant to fail, so they run in a process of their own. The examples show those that pass.
func TestFeaturesFailUnderPlainGoTest(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out tests that start a cluster")
	}
	const logsVariable = "SAWHORSE_TEST_LOGS"
	if logs := os.Getenv(logsVariable); logs != "" {
		runFailingFeatures(t, logs)
		return
	}
	g, logs := NewWithT(t), t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(child.Environ(), logsVariable+"="+logs)
	out, err := child.CombinedOutput()
	g.Expect(err).To(HaveOccurred())
	g.Expect(string(out)).To(And(
		MatchRegexp(`(?s)FAIL: \w+/overshoots .*Invariant within-limits is broken`),
		Not(ContainSubstring("overshoots/launches")),
		MatchRegexp(`FAIL: \w+/sawhorse/selects_specs .*\n.*no spec matches`),
	))
	g.Expect(os.ReadFile(filepath.Join(logs, "controller.log"))).To(ContainSubstring("created nodeclaim"))
}

func runFailingFeatures(t *testing.T, logs string) {
	g, cluster, config := NewWithT(t), e2eframework.NewCluster(), envconf.New()
	ctx, err := envfuncs.CreateCluster(cluster, "test")(t.Context(), config)
	g.Expect(err).NotTo(HaveOccurred())
	defer func() {
		g.Expect(envfuncs.DestroyCluster("test")(ctx, config)).Error().NotTo(HaveOccurred())
	}()

	overshoots := features.New("overshoots").Setup(cluster.JudgeInvariants).
		Assess("launches", func(ctx context.Context, t *testing.T, config *envconf.Config) context.Context {
			g, api := NewWithT(t), config.Client().Resources()
			g.Expect(decoder.DecodeEach(ctx, strings.NewReader(overshoot), decoder.CreateHandler(api))).To(Succeed())
			claims := func() ([]karpv1.NodeClaim, error) {
				var list karpv1.NodeClaimList
				err := api.List(ctx, &list)
				return list.Items, err
			}
			g.Eventually(claims, 2*time.Minute, time.Second).Should(And(HaveLen(3), HaveEach(HaveField("Status.ProviderID", Not(BeEmpty())))))
			return ctx
		}).Feature()
	env.NewWithConfig(config).Test(t, append(cluster.Features(e2eframework.Specs{Focus: "nothing-at-all"}), overshoots)...)
	g.Expect(envfuncs.ExportClusterLogs("test", logs)(ctx, config)).Error().NotTo(HaveOccurred())
}
