package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// coldStart allows for compiling on a cold cache.
const coldStart = 30 * time.Minute

// launcher is the real program, in the middle of a spec on the embedded cluster.
type launcher struct {
	*gexec.Session
	g   *WithT
	dir string
	// children are the command lines of its processes at that moment, by their IDs.
	children map[int]string
}

// startRun runs a spec that takes minutes on the real clock, with another to come.
func startRun(t *testing.T, flags ...string) *launcher {
	if testing.Short() {
		t.Skip("-short leaves out tests that start a cluster")
	}
	l := &launcher{g: NewWithT(t), dir: t.ArtifactDir()}
	args := append([]string{"run", "--clock=real", "--focus=^repair-02/(disk|memory)-pressure$", "--artifacts", l.dir}, flags...)
	cmd := exec.Command(lo.Must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), asProgram+"=1")
	l.Session = lo.Must(gexec.Start(cmd, t.Output(), t.Output()))
	t.Cleanup(func() { <-l.Kill().Exited })

	l.g.Eventually(func() string {
		if l.ExitCode() != -1 {
			StopTrying("sawhorse has ended").Now()
		}
		log, _ := os.ReadFile(filepath.Join(l.dir, "clusters/1/controller.log"))
		return string(log)
	}).WithTimeout(coldStart).WithPolling(200 * time.Millisecond).Should(ContainSubstring("launched nodeclaim"))
	l.findChildren()
	return l
}

func (l *launcher) findChildren() {
	l.children = processes(func(_, parent int) bool { return parent == l.Command.Process.Pid })
	maps.Copy(l.children, processes(func(_, parent int) bool { return lo.HasKey(l.children, parent) })) // those of a run with --keep
	l.g.Expect(len(l.children)).To(BeNumerically(">=", 7))
}

func processes(wanted func(pid, parent int) bool) map[int]string {
	found := map[int]string{}
	for line := range strings.Lines(string(lo.Must(exec.Command("ps", "-Aww", "-o", "pid=", "-o", "ppid=", "-o", "stat=", "-o", "args=").Output()))) {
		fields := strings.Fields(line)
		if pid := lo.Must(strconv.Atoi(fields[0])); wanted(pid, lo.Must(strconv.Atoi(fields[1]))) && fields[2][0] != 'Z' {
			found[pid] = strings.Join(fields[3:], " ")
		}
	}
	return found
}

func (l *launcher) signalChild(word string, signal syscall.Signal) {
	pid, found := lo.FindKeyBy(l.children, func(_ int, command string) bool { return strings.Contains(command+" ", word+" ") })
	l.g.Expect(found).To(BeTrue(), "no %s among %v", word, l.children)
	l.g.Expect(syscall.Kill(pid, signal)).To(Succeed())
}

// ended checks that it ends with a status and leaves no process, and returns its report.
func (l *launcher) ended(status int) report.Report {
	l.g.Eventually(l.Session).WithTimeout(5 * time.Minute).Should(gexec.Exit(status))
	awaitEnd(l.g, l.children)
	return lo.Must(report.Read(l.dir))
}

func awaitEnd(g *WithT, doomed map[int]string) {
	g.Eventually(func() map[int]string {
		return processes(func(pid, _ int) bool { return lo.HasKey(doomed, pid) })
	}).WithTimeout(time.Minute).WithPolling(200 * time.Millisecond).Should(BeEmpty())
}

func TestCtrlCWritesAPartialReport(t *testing.T) {
	l := startRun(t)
	l.Interrupt()
	r := l.ended(130)
	l.g.Expect(r.Result).To(Equal(report.RunPartial))
	l.g.Expect(r.Specs).To(HaveEach(HaveField("Reason", HaveSuffix("the run was interrupted"))))
	l.g.Expect(os.ReadFile(filepath.Join(l.dir, r.Specs[0].Dir, "history.jsonl"))).To(ContainSubstring("NodeClaim"))
	l.g.Expect(l.Out.Contents()).To(HaveSuffix("\n0 passed, 0 failed, 2 skipped\n"))
}

func TestAKilledLauncherLeavesNoProcess(t *testing.T) {
	l := startRun(t)
	l.Kill()
	l.g.Expect(l.ended(128 + 9)).To(And(HaveField("Result", report.RunPartial), HaveField("Interrupted", true)))
}

func TestAComponentThatDiesIsNamed(t *testing.T) {
	l := startRun(t)
	l.signalChild("/cloud", syscall.SIGKILL)
	r := l.ended(2)
	l.g.Expect(r.Result).To(Equal(report.RunFailed))
	l.g.Expect(r.Specs).To(HaveExactElements(HaveField("State", report.Failed), HaveField("State", report.Skipped)))
	l.g.Expect(l.Out).To(gbytes.Say(`cloud ended unexpectedly \(signal: killed\). The end of .*cloud.log:\n +\S`))
}

func TestAComponentThatHangsIsNamed(t *testing.T) {
	l := startRun(t, "--watchdog=40s")
	l.signalChild("/controller", syscall.SIGSTOP)
	r := l.ended(2)
	l.g.Expect(r.Error).To(MatchRegexp(`^controller fails its health check.*controller.log:\n +\S`))
	l.g.Expect(r.Specs).To(HaveExactElements(HaveField("Reason", HavePrefix("the watchdog")), HaveField("State", report.Skipped)))
}
