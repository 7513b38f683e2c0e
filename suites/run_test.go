package suites

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

func TestRunRefusesBadOptions(t *testing.T) {
	body := func(ginkgo.SpecContext, *framework.Sandbox) {}
	for want, options := range map[string]Options{
		"never assumed":     {},
		"no spec matches":   {Focus: "nothing-at-all"},
		"two specs drift-0": {Extra: []framework.Spec{{ID: "drift-02", Body: body}}},
		"needs an ID":       {Extra: []framework.Spec{{ID: "my spec", Body: body}}},
		"has no Body":       {Extra: []framework.Spec{{ID: "acme-01"}}},
	} {
		_, err := run(t, provider.Provider{}, options)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}

func TestAnItsTextBecomesAnID(t *testing.T) {
	for text, want := range map[string]string{
		"drains a Spot node":         "drains-a-spot-node",
		"../../etc: \x1b[31m$(x)":    "etc-31m-x",
		"ノード":                        "spec",
		strings.Repeat("nodes ", 20): strings.Repeat("nodes-", 9) + "nodes",
	} {
		g := NewWithT(t)
		g.Expect(idFrom(text)).To(Equal(want))
		g.Expect(checkID(framework.Spec{ID: want})).To(Succeed())
	}
}

func TestLoadReadsWhatTheCommandWould(t *testing.T) {
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "acme.yaml")
	g.Expect(os.WriteFile(file, []byte(`version: 1
context: e2e
nodeClass: {apiVersion: acme.example/v1, kind: AcmeNodeClass, metadata: {name: default}}
repairCondition: Broken=True
zones: [a, b, c]
controller: {namespace: acme, deployment: karpenter, featureGates: {NodeRepair: true}}
`), 0o600)).To(Succeed())
	cloud, options, err := Load(file)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cloud.NodeClass()).To(HaveField("GetKind()", "AcmeNodeClass"))
	g.Expect(cloud.Lacks(provider.ThreeZones)).To(BeEmpty())
	g.Expect(options).To(And(HaveField("Context", "e2e"), HaveField("Deployment", "acme/karpenter"), HaveField("FeatureGates", HaveKey("NodeRepair"))))
	g.Expect(options.why).To(HaveKeyWithValue(provider.RepairsOwnCondition, ContainSubstring("toleration of Broken=True")))

	g.Expect(Load(file + ".missing")).Error().To(MatchError(ContainSubstring("acme.yaml.missing")))
}
