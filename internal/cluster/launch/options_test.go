package launch

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

func TestTheUsersGatesAndFlagsWinOverASpecs(t *testing.T) {
	g := NewWithT(t)
	l, err := New(Options{FeatureGates: "NodeRepair=false", ControllerArgs: []string{"--log-level=debug"}}, io.Discard)
	g.Expect(err).NotTo(HaveOccurred())
	asked := provider.Settings{FeatureGates: map[string]bool{"NodeRepair": true, "NodeOverlay": true}, Flags: map[string]string{"log-level": "error"}}
	g.Expect(l.Complete(asked)).To(Equal(provider.Settings{
		FeatureGates: map[string]bool{"NodeRepair": false, "NodeOverlay": true},
		Flags:        map[string]string{"log-level": "debug"},
		Repairs:      kwok.RepairPolicies(false),
	}))
	own := []provider.RepairPolicy{{Condition: "Own"}}
	g.Expect(l.Complete(provider.Settings{Repairs: own}).Repairs).To(Equal(own))
}

func TestAnotherProviderNeverGetsTheFakeCloudsRepairPolicies(t *testing.T) {
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "provider.yaml")
	for repairs, want := range map[string]OmegaMatcher{
		"[]": BeEmpty(),
		"[{condition: Sick=True, toleration: 1m}]": ConsistOf(HaveField("Condition", BeEquivalentTo("Sick"))),
	} {
		g.Expect(os.WriteFile(file, []byte("version: 1\ncontroller: {package: ./controller}\nrepairs: "+repairs), 0o600)).To(Succeed())
		l, err := New(Options{Provider: file}, io.Discard)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(l.Complete(provider.Settings{}).Repairs).To(want)
	}
}

func TestACheckoutMayAddFeatureGates(t *testing.T) {
	g, checkout := NewWithT(t), t.TempDir()
	source := filepath.Join(checkout, "pkg/operator/options/options.go")
	g.Expect(os.MkdirAll(filepath.Dir(source), 0o700)).To(Succeed())
	g.Expect(os.WriteFile(source, []byte("X = FeatureGate{\r\n\tName:    \"Brand\","), 0o600)).To(Succeed())
	g.Expect(ParseGates("Brand=true, NodeRepair=false", checkout)).To(Equal(map[string]bool{"Brand": true, "NodeRepair": false}))
	g.Expect(ParseGates("Brand=true", "")).Error().To(HaveOccurred())
}

func TestControllerFlagsIgnoreTheUsersVariables(t *testing.T) {
	t.Setenv("LOG_LEVEL", "warn")
	NewWithT(t).Expect(ControllerFlags([]string{"--legacy-node-repair", "--batch-max-duration", "3s"}, io.Discard)).
		To(Equal(map[string]string{"legacy-node-repair": "true", "batch-max-duration": "3s"}))
}
