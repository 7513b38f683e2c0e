package existing

import (
	"io"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded/embeddedtest"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
)

func TestSettingsAreReadAndWrittenWhereTheyAre(t *testing.T) {
	g := NewWithT(t)
	container := &corev1.Container{
		Args: []string{"--legacy-node-repair", "--preference-policy", "Ignore", "-feature-gates=NodeRepair=true"},
		Env:  []corev1.EnvVar{{Name: "PASSWORD", Value: "secret"}, {Name: "PREFERENCE_POLICY", Value: "Respect"}, {Name: "BATCH_IDLE_DURATION", Value: "2s"}},
	}
	read := func() provider.Settings {
		settings, whole, err := settingsOf(container)
		g.Expect(whole, err).To(BeTrue())
		return settings
	}
	g.Expect(read()).To(Equal(provider.Settings{
		FeatureGates: map[string]bool{"NodeRepair": true},
		Flags:        map[string]string{"legacy-node-repair": "true", "preference-policy": "Ignore", "batch-idle-duration": "2s"},
	}))
	others := provider.Settings{
		FeatureGates: map[string]bool{"NodeRepair": false, "StaticCapacity": true},
		Flags:        map[string]string{"legacy-node-repair": "false", "preference-policy": "Respect", "batch-idle-duration": "5s", "min-values-policy": "BestEffort"},
	}
	configure(container, others)
	g.Expect(read()).To(Equal(others))

	_, whole, _ := settingsOf(&corev1.Container{EnvFrom: []corev1.EnvFromSource{{}}})
	g.Expect(whole).To(BeFalse())
}

func TestWhatIsNotSaidOfAProviderFollowsFromItsCloud(t *testing.T) {
	g := NewWithT(t)
	assume := func(cloud clouds.Cloud, release string, said provider.Provider) provider.Provider {
		s := &Survey{Rules: selection.Rules{Provider: said, Karpenter: release, Existing: &selection.Existing{}}}
		s.assumeCloud(cloud)
		return s.Rules.Provider
	}
	g.Expect(assume(clouds.AWS, "v1.15.0", provider.Provider{Timeouts: provider.Timeouts{React: time.Minute}})).To(And(
		HaveField("Timeouts.React", time.Minute), HaveField("Timeouts.Provision", 5*time.Minute),
		HaveField("Repairs", clouds.AWS.RepairPolicies(clouds.RepairOptions{}))))
	g.Expect(assume(clouds.AWS, "v1.14.0", provider.Provider{}).Repairs).To(Equal(clouds.AWS.RepairPolicies(clouds.RepairOptions{Legacy: true})))
	own := []provider.RepairPolicy{{Condition: "Own"}}
	g.Expect(assume(clouds.Azure, "v1.14.0", provider.Provider{Repairs: own}).Repairs).To(Equal(own))
	g.Expect(assume("", "v1.15.0", provider.Provider{})).To(And(HaveField("Timeouts.Provision", 10*time.Minute), HaveField("Repairs", BeEmpty())))
}

// The Deployment here is a placeholder, whose pod runs nothing.
func TestARestartedDeploymentIsPutBack(t *testing.T) {
	embeddedCluster := embeddedtest.Start(t, func(opts *embedded.Options) { opts.RealTime = true })
	g, ctx := NewWithT(t), t.Context()
	objects := lo.Must(manifest.Load("testdata/karpenter.yaml"))
	for _, object := range objects {
		g.Expect(embeddedCluster.Client.Create(ctx, object.DeepCopy())).To(Succeed())
	}
	c := lo.Must(Connect(embeddedCluster.Kubeconfig(), "sawhorse"))
	deployment := c.Deployment("kube-system/karpenter")
	g.Eventually(ctx, deployment.Leader).Within(2 * time.Minute).WithPolling(time.Second / 4).ShouldNot(BeNil())
	asFound := lo.Must(deployment.Get(ctx))
	unchanged := And(
		HaveField("Spec", asFound.Spec), HaveField("Labels", asFound.Labels), HaveField("Annotations", Not(HaveKey(originalKey))),
		WithTransform(func(d *appsv1.Deployment) int32 { return d.Status.ReadyReplicas }, BeEquivalentTo(1)))

	// Metrics and logs are left out, since the API server would ask a node that is not there.
	survey := &Survey{Connection: c, controller: deployment, knownKinds: lo.Must(c.kinds())}
	survey.Rules.Existing = &selection.Existing{MaxNodes: 1}
	g.Expect(c.findDeployment(ctx)).To(Equal("kube-system/karpenter"))
	static := provider.Settings{FeatureGates: map[string]bool{"StaticCapacity": true}}
	g.Expect(survey.Open(ctx, "test", static, io.Discard)).Error().To(MatchError(ContainSubstring("--allow-disruptive")))
	g.Expect(deployment.Get(ctx)).To(HaveField("Generation", asFound.Generation))

	survey.Rules.Existing.AllowDisruptive = true
	cluster := lo.Must(survey.Open(ctx, "test", static, io.Discard))
	g.Expect(lo.Must(deployment.Leader(ctx)).Spec.Containers[0].Env).To(ConsistOf(corev1.EnvVar{Name: "FEATURE_GATES", Value: "StaticCapacity=true"}))
	g.Expect(cluster.Close(ctx)).To(Succeed())
	g.Eventually(ctx, deployment.Get).Within(time.Minute).Should(unchanged)

	// As a run leaves it that crashes while the controller is down.
	g.Expect(deployment.Kill(ctx)).To(Succeed())
	g.Expect(deployment.Pods(ctx)).To(BeEmpty())
	remains := lo.Must(c.Remains(ctx))
	g.Expect(remains.List()).To(ConsistOf("restore Deployment kube-system/karpenter"))
	g.Expect(remains.Remove(ctx, io.Discard)).To(Succeed())
	g.Eventually(ctx, deployment.Get).Within(time.Minute).Should(unchanged)

	for tag, want := range map[string]string{"v1.15.1": "v1.15.1", "": "v1.15.0"} {
		g.Expect(survey.checkRelease(ctx, controllerInfo{Karpenter: tag}, "")).To(Succeed())
		g.Expect(survey.Rules.Karpenter).To(Equal(want))
	}
}
