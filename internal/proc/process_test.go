package proc_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/internal/proc"
)

const timeout = time.Minute

// family prints its own ID and its child's.
const family = `sleep 600 & echo $$ $!; wait`

// TestMain lets the test binary play a launcher, which starts a family and waits.
func TestMain(m *testing.M) {
	if log := os.Getenv("FAMILY_LOG"); log != "" {
		started, err := proc.Start(shell(log, family))
		if err != nil {
			panic(err)
		}
		_ = os.WriteFile(log+".started", nil, 0o600)
		_ = started.Wait()
		return
	}
	m.Run()
}

func shell(log, script string) proc.Spec {
	return proc.Spec{Name: "script", Path: "/bin/sh", Args: []string{"-c", script}, Log: log}
}

func start(t *testing.T, log, script string) *proc.Process {
	started, err := proc.Start(shell(log, script))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(started.Kill)
	return started
}

func newLog(t *testing.T) string { return filepath.Join(t.TempDir(), "log") }

func awaitFamily(g *WithT, log string) []string {
	g.Eventually(os.ReadFile, timeout).WithArguments(log).Should(HaveSuffix("\n"))
	text, _ := os.ReadFile(log)
	pids := strings.Fields(string(text))
	g.Expect(living(pids)).To(HaveLen(2))
	return pids
}

// living leaves out zombies, which some containers never reap.
func living(pids []string) (states []string) {
	out, _ := exec.Command("ps", "-o", "stat=", "-p", strings.Join(pids, ",")).Output()
	for _, state := range strings.Fields(string(out)) {
		if !strings.HasPrefix(state, "Z") {
			states = append(states, state)
		}
	}
	return states
}

func TestNothingOutlivesAKilledLauncher(t *testing.T) {
	g, log := NewWithT(t), newLog(t)
	launcher := exec.CommandContext(t.Context(), os.Args[0])
	launcher.Env = append(os.Environ(), "FAMILY_LOG="+log)
	g.Expect(launcher.Start()).To(Succeed())
	pids := awaitFamily(g, log)
	g.Eventually(log+".started", timeout).Should(BeAnExistingFile())

	g.Expect(launcher.Process.Kill()).To(Succeed())
	_ = launcher.Wait()
	g.Eventually(living, timeout).WithArguments(pids).Should(BeEmpty())
}

func TestKillReachesDescendants(t *testing.T) {
	g, log := NewWithT(t), newLog(t)
	started := start(t, log, family)
	pids := awaitFamily(g, log)
	g.Expect(syscall.Getpgid(started.PID())).To(Equal(started.PID()), "its process group")

	started.Kill()
	g.Eventually(living, timeout).WithArguments(pids).Should(BeEmpty())
	g.Expect(started.Signal(os.Interrupt)).To(Succeed())
}

func TestInheritsNoVariable(t *testing.T) {
	t.Setenv("FEATURE_GATES", "NodeRepair=false")
	started := start(t, newLog(t), `echo "gates: $FEATURE_GATES."`)
	NewWithT(t).Expect(started.Wait()).To(Succeed())
	NewWithT(t).Expect(started.Tail()).To(Equal("    gates: ."))
}

func TestDiedEndsWithItsOwnPartOfTheLog(t *testing.T) {
	g, log := NewWithT(t), newLog(t)
	g.Expect(start(t, log, "echo earlier").Wait()).To(Succeed())
	g.Expect(start(t, log, "echo later; exit 3").Died()).
		To(MatchError("script ended unexpectedly (exit status 3). The end of " + log + ":\n    later"))
	g.Expect(os.ReadFile(log)).To(BeEquivalentTo("earlier\nlater\n"))
}

func TestTail(t *testing.T) {
	tailOf := func(script string) []string {
		started := start(t, newLog(t), script)
		_ = started.Wait()
		return strings.Split(started.Tail(), "\n")
	}
	g := NewWithT(t)
	g.Expect(tailOf("seq 1000")).To(And(HaveLen(20), ContainElement("    1000")))
	g.Expect(tailOf("seq 1000; echo 'panic: the cause'; seq 1000")).To(ContainElement("    panic: the cause"))
	g.Expect(tailOf("seq 10000 | tr -d '\\n'")).To(ConsistOf(HaveLen(4 + 500 + 3)))
	g.Expect(tailOf("true")).To(ConsistOf("    (nothing)"))
}

func TestAMissingProgramIsNamed(t *testing.T) {
	_, err := proc.Start(proc.Spec{Name: "etcd", Path: filepath.Join(t.TempDir(), "missing"), Log: newLog(t)})
	NewWithT(t).Expect(err).To(MatchError(And(HavePrefix("starting etcd: "), ContainSubstring("missing"))))
}
