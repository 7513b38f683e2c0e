package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

func TestAControllerThatCannotRunIsRefusedBeforeItIsCompiled(t *testing.T) {
	const nodeClass = "\nnodeClass: {apiVersion: acme.example/v1, kind: AcmeNodeClass, metadata: {name: a}}"
	dir := t.TempDir()
	for name, text := range map[string]string{
		"other.yaml": "apiVersion: v1\nkind: ConfigMap",
		"typo.yaml":  "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec:\n  gruop: acme.example",
	} {
		NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)).To(Succeed())
	}
	for controller, want := range map[string]string{
		"args: [--metrics-port=1]}":     "--metrics-port .* is set by Sawhorse; leave it out",
		"env: {FEATURE_GATES: a=true}}": "as --feature-gates",
		"crds: [nowhere]}":              "CRDs: .*nowhere: no such file",
		"crds: [other.yaml]}":           "other.yaml holds no CustomResourceDefinition",
		"crds: [.]}":                    "typo.yaml:4: spec.gruop: unknown field",
		"crds: []}" + nodeClass:         "AcmeNodeClass.acme.example, has no CRD; add .* controller.crds",
	} {
		g, file := NewWithT(t), filepath.Join(dir, "provider.txt")
		g.Expect(os.WriteFile(file, []byte("version: 1\ncontroller: {package: ./controller, "+controller), 0o600)).To(Succeed())
		status, output := sawhorse(t, "prepare", "--cluster=embedded", "--provider", file)
		g.Expect(output).To(MatchRegexp(want))
		g.Expect(status).To(Equal(2))
	}
}

func TestAnotherProvidersStartupTaintIsLifted(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out tests that start a cluster")
	}
	g, file, results := NewWithT(t), filepath.Join(t.TempDir(), "provider.yaml"), t.ArtifactDir()
	example := strings.NewReplacer(
		"dir: ../..", "dir: "+strconv.Quote(lo.Must(filepath.Abs("../.."))),
		"requirements:", "startupTaints: [{key: acme.example/network, effect: NoExecute}]\n        requirements:",
	).Replace(string(lo.Must(os.ReadFile("../../examples/providers/karpenter-v1.15.2.yaml"))))
	g.Expect(os.WriteFile(file, []byte(example), 0o600)).To(Succeed())

	run := exec.Command(lo.Must(os.Executable()), "run", "--provider", file, "--focus=^scheduling-01/pod$", "--artifacts", results)
	run.Env = append(run.Environ(), asProgram+"=1")
	g.Expect(run.CombinedOutput()).To(HaveSuffix("\n1 passed, 0 failed, 0 skipped\n"))
	g.Expect(os.ReadFile(filepath.Join(results, "specs/scheduling-01_pod/history.jsonl"))).To(MatchRegexp(`"kind":"Node",.*acme.example/network`))
}
