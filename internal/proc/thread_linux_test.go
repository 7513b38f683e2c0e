package proc_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/internal/proc"
)

func TestAThreadIsConfinedUntilItsRelease(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	g, all := NewWithT(t), proc.AllowedCores()
	g.Expect(all).To(HaveLen(runtime.NumCPU()))

	last := all[len(all)-1:]
	release := last.Confine()
	g.Expect(proc.AllowedCores()).To(Equal(last))
	release()
	g.Expect(proc.AllowedCores()).To(Equal(all))
}

func TestInheritedSettingsReachOnlyTheChildThatAsks(t *testing.T) {
	g := NewWithT(t)
	settingsOfChild := func(slack time.Duration, confined proc.Cores) string {
		spec := shell(filepath.Join(t.TempDir(), "log"), "cat /proc/self/timerslack_ns; grep Cpus_allowed_list /proc/self/status")
		spec.TimerSlack, spec.Cores = slack, confined
		child, err := proc.Start(spec)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(child.Wait()).To(Succeed())
		said, err := os.ReadFile(spec.Log)
		g.Expect(err).NotTo(HaveOccurred())
		return string(said)
	}
	usual, first := settingsOfChild(0, nil), proc.AllowedCores()[:1]
	g.Expect(settingsOfChild(3*time.Millisecond, first)).To(Equal(fmt.Sprintf("3000000\nCpus_allowed_list:\t%d\n", first[0])))
	g.Expect(settingsOfChild(0, nil)).To(Equal(usual))
}
