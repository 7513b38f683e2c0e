package providerfile_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/providerfile"
)

const (
	class = "apiVersion: acme.example/v1\nkind: AcmeNodeClass\nmetadata: {name: one}\n"
	pool  = "apiVersion: karpenter.sh/v1\nkind: NodePool\nspec:\n  template:\n    spec:\n      nodeClassRef: {name: two}\n"
)

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "f.yaml")
	lo.Must0(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestVersion1(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("CLUSTER", "e2e")
	t.Setenv("HOME", "/home/me")
	file, err := providerfile.Load("testdata/version-1.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(file).To(And(HaveField("Kubeconfig", "/home/me/kube/config"), HaveField("Context", "e2e-admin")))
	g.Expect(file.Controller).To(And(HaveField("Dir", lo.Must(os.Getwd())), HaveField("CRDs", ConsistOf(lo.Must(filepath.Abs("testdata/crds"))))))

	resolved, err := file.Resolve()
	g.Expect(err).NotTo(HaveOccurred())
	var handedOn providerfile.Resolved
	g.Expect(json.Unmarshal(lo.Must(json.Marshal(resolved)), &handedOn)).To(Succeed())
	p := handedOn.Provider()

	g.Expect(p.Repairs).To(Equal([]provider.RepairPolicy{
		{Condition: "StorageReady", Status: "False", Reason: "IOError", ReasonRegex: ".*", Toleration: 10 * time.Minute, Priority: 5},
		{Condition: "GPUReady", Status: "False", Reason: "XID13", ReasonRegex: "^XID", Toleration: time.Minute, Reboot: true},
		{Condition: "Ready", Status: "False", Toleration: 30 * time.Minute, DrainBound: new(time.Duration(0))},
		{Condition: "NetworkReady", Status: "False", ReasonRegex: "^Link", Toleration: 5 * time.Minute},
	}))
	g.Expect(p.Timeouts).To(Equal(provider.Timeouts{Provision: 5 * time.Minute, Terminate: 4 * time.Minute, React: 20 * time.Second, CleanUp: 15 * time.Minute}))
	g.Expect(p.NodePool.Spec.Template.Labels).To(Equal(map[string]string{"cluster": "e2e", "price": "$CLUSTER"}))
	g.Expect(p.Lacks(provider.Spot, provider.NamedSizes, provider.Volumes, provider.OwnLabel, provider.Reboots, provider.ThreeZones)).To(ConsistOf(provider.ThreeZones))

	drifted := lo.Must(p.NodeClass())
	p.Details.DriftNodeClass(drifted)
	g.Expect(drifted.Object["spec"]).To(Equal(map[string]any{"image": "newer", "role": "e2e-node", "userData": "echo $HOME {{ .Name }}"}))
}

func TestMistakesInAProviderFile(t *testing.T) {
	for text, want := range map[string]string{
		"name: acme":                       ":1: version: a provider file must say version: 1",
		"version: 2\nnovelty: 1":           ":1: version: the file has version 2",
		class:                              ":2: kind: AcmeNodeClass is the wrong kind",
		"version: 1\n---\n" + class:        ":3: a provider file has one document",
		"version: 1\nzone: [a]":            ":2: zone: unknown field",
		"version: 1\ncontext: $NOT_SET":    ":2: context: the variable NOT_SET is not set",
		"version: 1\nnodeClass: [a]":       ":2: nodeClass: cannot be a list: give the path",
		"version: 1\ntimeouts: {react: 5}": ":2: timeouts.react: cannot be 5: a duration has the units",

		"version: 1\ncapabilities: [spot, sopt]":                           `:2: capabilities[1]: cannot be "sopt"; the choices are [spot`,
		"version: 1\nrepairCondition: Ready":                               `:2: repairCondition: cannot be "Ready": a condition is type=status[/reason]`,
		"version: 1\nrepairs:\n- condition: A=True":                        ":3: repairs[0]: give its toleration",
		"version: 1\nrepairs:\n- {condition: A=True, toleration: 1d}":      `:3: repairs[0].toleration: cannot be "1d"`,
		"version: 1\nrepairs:\n- {condition: A=True/B, reasonRegex: ^C}":   ":3: repairs[0].condition: the reason B does not match",
		"version: 1\nrepairs:\n- {condition: ready=False, toleration: 1m}": `:3: repairs[0].condition: cannot be "ready=False": no Node has the condition ready, since case matters; write Ready`,
		"version: 1\ncontroller: {args: [-v]}":                             ":2: controller: dir, module, crds, args and env are for",
		"version: 1\ncontroller:\n  karpenterRelease: latest":              `:3: controller.karpenterRelease: cannot be "latest"`,
	} {
		NewWithT(t).Expect(providerfile.Load(write(t, text))).Error().To(MatchError(ContainSubstring("f.yaml" + want)))
	}
}

func resolve(t *testing.T, text string) (providerfile.Resolved, error) {
	return providerfile.File{NodeClass: providerfile.Source{Path: write(t, text)}}.Resolve()
}

func TestAPoolBesideTheNodeClassesChoosesOne(t *testing.T) {
	g := NewWithT(t)
	resolved, err := resolve(t, class+"---\n"+pool+"status: {fromANewerRelease: 1}\n---\n"+strings.Replace(class, "one", "two", 1))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(resolved.Class.GetName()).To(Equal("two"))
	g.Expect(resolved.Pool).NotTo(BeNil())
}

func TestMistakesInManifests(t *testing.T) {
	withPool := func(old, replacement string) string {
		return class + "---\n" + strings.Replace(pool, old, replacement, 1)
	}
	for text, want := range map[string]string{
		pool:                                 ":2: kind: NodePool is the wrong kind; expected a NodeClass",
		"replicas: 3":                        ":1: this has no apiVersion and kind",
		class + "---\n" + class:              `:5: this is a second NodeClass, after "one"`,
		class + "spec: {a: {{ .Values.a }}}": ":4: spec.a: {{ .Values.a }} is a template",
		class + "spec: {a: $NOT_SET}":        ":4: spec.a: the variable NOT_SET is not set",

		withPool("NodePool", "NodePol"):     ":6: kind: NodePol is the wrong kind",
		withPool("NodePool", "Provisioner"): ":6: kind: Provisioner is of an old API version",
		withPool("/v1", "/v1beta1"):         ":5: apiVersion: karpenter.sh/v1beta1 is an old API version",
		withPool("nodeClassRef", "kubelet"): ":10: spec.template.spec.kubelet: unknown field",
		withPool("nodeClassRef: {name: two}", "requirements: [{key: a, operator: in}]"): `:10: spec.template.spec.requirements[0].operator: cannot be "in"`,
	} {
		NewWithT(t).Expect(resolve(t, text)).Error().To(MatchError(ContainSubstring("f.yaml" + want)))
	}
}

func FuzzLoad(f *testing.F) {
	f.Setenv("CLUSTER", "e2e")
	f.Add(lo.Must(os.ReadFile("testdata/version-1.yaml")))
	f.Add([]byte("version: 1\nnodeClass: {apiVersion: a/v1, kind: ANodeClass}\nrepairs: [null]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := providerfile.Load(write(t, string(text)))
		if err == nil && file.NodeClass.Path == "" && file.NodePool.Path == "" {
			if resolved, err := file.Resolve(); err == nil {
				resolved.Provider()
			}
		}
		if err != nil && !strings.Contains(err.Error(), "f.yaml:") {
			t.Errorf("%v does not name the file", err)
		}
	})
}

func FuzzCondition(f *testing.F) {
	for _, seed := range []string{"Ready=False", "acme.example/Sick=True/a/b", "A=true", "=", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, again providerfile.Condition
		if first.UnmarshalText([]byte(text)) == nil && (again.UnmarshalText([]byte(first.String())) != nil || again != first) {
			t.Errorf("%q is read as %#v, and once written as %#v", text, first, again)
		}
	})
}

func TestTheExamples(t *testing.T) {
	for _, variable := range []string{"CLUSTER_NAME", "AWS_REGION", "AZURE_LOCATION"} {
		t.Setenv(variable, "x")
	}
	g, paths := NewWithT(t), lo.Must(filepath.Glob("../../examples/providers/*.yaml"))
	g.Expect(paths).NotTo(BeEmpty())
	for _, path := range paths {
		file, err := providerfile.Load(path)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(file.Resolve()).To(HaveField("Pool", Not(BeNil())))
	}
}
