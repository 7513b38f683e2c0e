package rehearsal

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	ft "github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet/fleettest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

func planOf(g Gomega, opts Options, manifests ...string) *Plan {
	opts.Files, opts.Stdin, opts.Length = []string{fleet.Stdin}, strings.NewReader(strings.Join(manifests, "")), time.Hour
	if opts.Scenario == "" {
		opts.Scenario = "quiet"
	}
	p, err := Read(opts, io.Discard)
	g.Expect(err).NotTo(HaveOccurred())
	return p
}

func karpenterWith(variables string) string {
	return ft.Object("apps/v1", "Deployment", "karpenter", "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {"+
		"nodeSelector: {eks.amazonaws.com/nodegroup: system}, containers: [{name: controller, image: 'karpenter/controller:1.4.0', env: ["+variables+"]}]}}}")
}

func TestDefaultsAreThoseOfKarpenterAndOfTheNodeClassesCloud(t *testing.T) {
	on := Options{FeatureGates: "NodeRepair=true"}
	for _, c := range []struct {
		class string
		opts  Options
		want  string
	}{
		{ft.EC2, Options{}, "NodeRepair=false.*spot notices go unheard.*none, since NodeRepair is off"},
		{ft.EC2, on, "AWS's policies\nReady=False, Ready=Unknown, .*: replace after 30m, draining for 10m"},
		{ft.EC2, Options{FeatureGates: on.FeatureGates, Cloud: clouds.KWOK}, "hears every spot notice.*DiskPressure=True"},
		{ft.AutoMode, Options{}, "NodeRepair=true.*AWS's policies"},
		{ft.AKS, on, "--legacy-node-repair=true.*Azure's policies\nReady=False, Ready=Unknown: replace after 10m"},
	} {
		g := NewWithT(t)
		var printed string
		for _, setting := range planOf(g, c.opts, ft.Pool("p", c.class)).settings("") {
			printed += setting.Value + "\n"
		}
		g.Expect(printed).To(MatchRegexp("(?s)" + c.want))
	}
}

func TestFlagsOverrideTheFilesAndTheFilesTheDefaults(t *testing.T) {
	g := NewWithT(t)
	p := planOf(g, Options{FeatureGates: "StaticCapacity=false", Flags: map[string]string{"batch-max-duration": "3s"}},
		ft.Pool("p", ft.EC2, "node.kubernetes.io/instance-type In m5.large"), karpenterWith(
			`{name: FEATURE_GATES, value: "NodeRepair=true,StaticCapacity=true,Drift=true"}, {name: BATCH_MAX_DURATION, value: 20s}, {name: BATCH_IDLE_DURATION, value: 2s}, `+
				`{name: INTERRUPTION_QUEUE, value: q}, {name: RESERVED_ENIS, value: "1"}, {name: VM_MEMORY_OVERHEAD_PERCENT, value: "0.25"}`))
	g.Expect(p.Settings.FeatureGates).To(Equal(map[string]bool{"NodeRepair": true, "StaticCapacity": false}))
	g.Expect(p.Settings.Flags).To(Equal(map[string]string{"batch-max-duration": "3s", "batch-idle-duration": "2s"}))
	g.Expect(p.Notes.Ignored).To(ContainElement(ContainSubstring("feature gate Drift")))
	g.Expect(p.instanceTypes.InterruptionQueue).To(BeTrue())
	capacity := p.instanceTypes.Pools["p"].Types[""][0].Capacity
	g.Expect(capacity.Pods().String() + " " + capacity.Memory().String()).To(Equal("20 6Gi"))
}

func TestHelmValuesAreReadBesideTheManifests(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(os.WriteFile(filepath.Join(dir, "values.yaml"), []byte("settings:\n  featureGates:\n    nodeRepair: true\n"), 0o600)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "pool.yaml"), []byte(ft.Pool("p", ft.EC2)), 0o600)).To(Succeed())
	p, err := Read(Options{Files: []string{dir}, Scenario: "quiet", Length: time.Hour}, io.Discard)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(p.Settings.FeatureGates).To(HaveKeyWithValue("NodeRepair", true))
	g.Expect(p.Notes.Text()).NotTo(ContainSubstring("values.yaml"))
}

func TestAnEditOfKarpentersOwnSettingsIsWarnedOf(t *testing.T) {
	g, edit := NewWithT(t), filepath.Join(t.TempDir(), "edit.yaml")
	const queue = "{name: INTERRUPTION_QUEUE, value: q}"
	g.Expect(os.WriteFile(edit, []byte(karpenterWith(queue+", {name: FEATURE_GATES, value: NodeRepair=true}")), 0o600)).To(Succeed())
	p := planOf(g, Options{Then: []string{edit}}, ft.Pool("p", ft.EC2), ft.Deployment("web", "", ""), karpenterWith(queue))
	g.Expect(p.Notes.Warnings).To(ConsistOf(ContainSubstring("own NodeRepair")))
}

func TestSettingsThatCannotBeHonouredAreWarnedOf(t *testing.T) {
	pool := ft.Pool("p", ft.EC2)
	warnings := func(opts Options, manifests ...string) report.Lines {
		return planOf(NewWithT(t), opts, manifests...).Notes.Warnings
	}
	g := NewWithT(t)
	g.Expect(warnings(Options{}, pool, karpenterWith("{name: PREFERENCE_POLICY, value: Maybe}"))).To(ContainElement(ContainSubstring(`preference-policy is "Maybe"`)))
	g.Expect(warnings(Options{FeatureGates: "NodeRepair=true"}, ft.Pool("p", ft.GCE))).To(ContainElement(ContainSubstring("not its own provider's")))
	g.Expect(warnings(Options{Scenario: "zone-outage"}, pool)).To(ContainElement(ContainSubstring("is taken to launch in")))
	spot, unheard := Options{Scenario: "spot-interruptions"}, ContainElement(ContainSubstring("no interruption queue"))
	g.Expect(warnings(spot, pool)).To(unheard)
	g.Expect(warnings(spot, pool, karpenterWith("{name: INTERRUPTION_QUEUE, value: q}"))).NotTo(unheard)

	p := planOf(g, Options{}, pool, karpenterWith(""))
	p.warnOfOtherRelease("v1.4.2")
	g.Expect(p.Notes.Warnings).NotTo(ContainElement(ContainSubstring("1.4.0")))
	p.warnOfOtherRelease("v1.15.2")
	g.Expect(p.Notes.Warnings).To(ContainElement(ContainSubstring("The files run Karpenter 1.4.0")))
}
