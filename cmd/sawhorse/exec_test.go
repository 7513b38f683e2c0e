package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/playground"
)

// sleeper imports no net, and outlasts go test's usual timeout.
const sleeper = `package sleeper

import ("testing"; "time")

func TestSleep(*testing.T) { time.Sleep(11 * time.Minute) }
`

func TestExecPutsGoTestOnTheClock(t *testing.T) {
	term, module := newTerminal(t), t.TempDir()
	term.Expect(os.WriteFile(filepath.Join(module, "go.mod"), []byte("module sleeper\n"), 0o600)).To(Succeed())
	term.Expect(os.WriteFile(filepath.Join(module, "sleep_test.go"), []byte(sleeper), 0o600)).To(Succeed())
	t.Setenv("MODULE", module)

	output := term.run(7, `echo typed | sawhorse exec --feature-gates StaticCapacity=false -- sh -ec '
		cat
		grep -q "current-context: sawhorse" "$KUBECONFIG"
		go test -C "$MODULE"
		sawhorse skip 1m
		grep -h "Starting workers" "$(dirname "$KUBECONFIG")/logs/controller.log" >"$MODULE/started"
		exit 7'`)
	term.Expect(output).To(MatchRegexp(`\ntyped\nPASS\nok.*\nSkipped 1m.*\n[12]\dm\w* of the cluster's time passed in (\dm)?\d+s\n$`))
	term.Expect(os.ReadFile(filepath.Join(module, "started"))).To(And(
		ContainSubstring("capacitybuffer"), Not(ContainSubstring("static.provisioning"))))
	term.Expect(playground.Recorded()).To(BeEmpty())
}

func TestALeanExecHasNoOpenAPIDocuments(t *testing.T) {
	if _, err := exec.LookPath("kubectl"); err != nil {
		t.Skip("it needs kubectl, and there is none on the PATH")
	}
	term := newTerminal(t)
	term.Expect(term.run(1, `sawhorse exec --lean -- kubectl get --raw /openapi/v2`)).To(ContainSubstring("(NotFound)"))
}

func TestExecRefusesACommandThatCannotRunBeforeItStartsACluster(t *testing.T) {
	state := t.TempDir()
	t.Setenv(playground.StateVariable, state)
	for command, want := range map[string]int{"no-such-command": 127, "./no-such-file": 127, "./exec.go": 126} {
		g := NewWithT(t)
		status, output := sawhorse(t, "exec", "--", command)
		g.Expect(status).To(Equal(want))
		g.Expect(output).To(ContainSubstring(command))
		g.Expect(os.ReadDir(state)).To(BeEmpty())
	}
}

func TestAnExecThatIsStoppedLeavesNoProcess(t *testing.T) {
	for name, c := range map[string]struct {
		stop   func(*launcher)
		status int
		says   string
	}{
		"Ctrl-C":           {func(l *launcher) { l.Interrupt() }, 130, "of the cluster's time passed"},
		"kill -9":          {func(l *launcher) { l.Kill() }, 128 + 9, ""},
		"a component dies": {func(l *launcher) { l.signalChild("/cloud", syscall.SIGKILL) }, 2, "before the command did: cloud ended unexpectedly"},
	} {
		t.Run(name, func(t *testing.T) {
			term := newTerminal(t)
			cmd := exec.Command(term.program, "exec", "sh", "-c", "sleep 3000 & echo waiting; wait")
			cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from any terminal, as in CI
			l := &launcher{g: term.WithT, Session: lo.Must(gexec.Start(cmd, t.Output(), t.Output()))}
			t.Cleanup(func() { <-l.Kill().Exited })
			term.Eventually(l.Out).WithTimeout(coldStart).Should(gbytes.Say("waiting"))
			l.findChildren()
			term.Expect(l.children).To(ContainElement(Or(HavePrefix("sleep"), HavePrefix("sh -c sleep"))))

			c.stop(l)
			term.Eventually(l.Session).WithTimeout(time.Minute).Should(gexec.Exit(c.status))
			term.Expect(l.Err).To(gbytes.Say(c.says))
			awaitEnd(term.WithT, l.children)
		})
	}
}
