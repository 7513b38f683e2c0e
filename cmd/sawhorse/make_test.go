package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// awkward is text that make or a shell would like to interpret.
const awkward = `it's "a|b" && !c, #d \e $(shell touch made) $$HOME ` + "`touch made` (f:g)=%$"

// arguments runs a command line beside the real Makefile, and returns the arguments that reach bin/sawhorse.
func arguments(t *testing.T, commandLine string, words ...string) []string {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(os.Mkdir(filepath.Join(dir, "bin"), 0o700)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "bin/sawhorse"), []byte("#!/bin/sh\nprintf '%s\\n' \"$@\"\n"), 0o700)).To(Succeed())
	g.Expect(os.Symlink(lo.Must(filepath.Abs("../../Makefile")), filepath.Join(dir, "Makefile"))).To(Succeed())

	shell := exec.Command("sh", append([]string{"-c", `make() { command make -o build "$@"; }; ` + commandLine, "sh"}, words...)...)
	shell.Dir, shell.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	out, err := shell.CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), string(out))
	g.Expect(filepath.Join(dir, "made")).NotTo(BeAnExistingFile())
	return strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
}

func TestEveryFlagHasAVariableWhoseTextArrivesIntact(t *testing.T) {
	g := NewWithT(t)
	g.Expect(arguments(t, "make e2e FOCUS=")).To(HaveExactElements("run"))
	var variables []string
	want := []string{"run"}
	runCommand().Flags().VisitAll(func(f *pflag.Flag) {
		if f.Name == "kubeconfig" {
			return // many have KUBECONFIG set, and sawhorse reads it itself
		}
		variables, want = append(variables, variableOf(f.Name)+"="+awkward), append(want, "--"+f.Name+"="+awkward)
	})
	g.Expect(arguments(t, `make e2e "$@"`, variables...)).To(ConsistOf(want))
	g.Expect(arguments(t, `export "$@"; make e2e`, variables...)).To(ConsistOf(want))
}

func TestTheRerunCommandCanBePasted(t *testing.T) {
	defer func(was string) { os.Args[0] = was }(os.Args[0])
	os.Args[0] = "bin/sawhorse"
	g, flags := NewWithT(t), runCommand().Flags()
	g.Expect(flags.Parse([]string{"--suite=a,scale", "--nodes=7", "--shard=1/2", "--repeat=3", "--seed=1", "--clock=real", "--keep", "--karpenter", awkward})).To(Succeed())

	for byMake, begins := range map[string]string{"": "bin/sawhorse run ", "1": "make e2e "} {
		t.Setenv(makeVariable, byMake)
		command := rerun(flags, framework.Spec{ID: "a-01", Variant: "v1.2"}, 7, 3)
		g.Expect(command).To(HavePrefix(begins))
		g.Expect(arguments(t, command)).To(ConsistOf("run", `--focus=^a-01/v1\.2$`, "--clock=real", "--keep=true", "--karpenter="+awkward, "--seed=3"))
		g.Expect(arguments(t, rerun(flags, framework.Spec{ID: "scale-01"}, 7, 3))).To(ContainElement("--nodes=7"))
	}
}
