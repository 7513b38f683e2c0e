package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"github.com/samber/lo"
)

const gitOpsPool = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: NAME}
spec:
  weight: WEIGHT
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements: []
`

const gitOpsWorkload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: web}]}
`

func TestTheActionRehearsesAPullRequest(t *testing.T) {
	term := newTerminal(t)
	// Unlike the action's program, this one is not in the checkout, and finds the source only from a directory that is.
	term.Expect(os.MkdirAll("bin", 0o755)).To(Succeed())
	repository := lo.Must(filepath.Abs(lo.Must(os.MkdirTemp("bin", "gitops"))))
	t.Cleanup(func() { term.Expect(os.RemoveAll(repository)).To(Succeed()) })
	script, summary := lo.Must(filepath.Abs(".github/actions/make/rehearse.sh")), filepath.Join(t.TempDir(), "summary")
	const folder = "prod *b* $(false)"
	write := func(name, text string) {
		term.Expect(os.MkdirAll(filepath.Join(repository, folder), 0o755)).To(Succeed())
		term.Expect(os.WriteFile(filepath.Join(repository, folder, name), []byte(text), 0o644)).To(Succeed())
	}
	write("old.yaml", strings.NewReplacer("NAME", "old", "WEIGHT", "9").Replace(gitOpsPool))
	write("new.yaml", strings.NewReplacer("NAME", "new", "WEIGHT", "1").Replace(gitOpsPool))
	write("web.yaml", gitOpsWorkload)
	for _, args := range []string{"init -q", "add .", "-c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit -qm base"} {
		term.Expect(exec.Command("git", append([]string{"-C", repository}, strings.Fields(args)...)...).Run()).To(Succeed())
	}
	rehearse := func(wantStatus int, flags string) string {
		action := exec.Command(script, term.program)
		action.Dir = repository
		action.Env = append(os.Environ(), "MANIFESTS="+folder, "BASE=HEAD", "FLAGS="+flags, "ARTIFACTS="+t.ArtifactDir(), "GITHUB_STEP_SUMMARY="+summary)
		term.Expect(os.WriteFile(summary, nil, 0o644)).To(Succeed())
		term.Eventually(lo.Must(gexec.Start(action, t.Output(), t.Output()))).WithTimeout(10 * time.Minute).Should(gexec.Exit(wantStatus))
		return string(lo.Must(os.ReadFile(summary)))
	}

	term.Expect(rehearse(2, "--scenario=# no")).To(MatchRegexp(`could not start\n\n(    .*\n)*    .*# no`))

	term.Expect(os.Remove(filepath.Join(repository, folder, "old.yaml"))).To(Succeed())
	term.Expect(rehearse(1, "--for=2m\n\n--boot-time=10s\n--min-availability=50%")).To(And(
		MatchRegexp(`^## .*failed\n\nDeployment default/web fell to 0% \(0 of 1\)`),
		MatchRegexp(`\n    .*deleting NodePool old: .* 1 more went, and 1 came`),
		MatchRegexp(`\n    .*prod \*b\* \$\(false\)`),
	))
}
