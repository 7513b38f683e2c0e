package process_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/internal/process"
)

func TestTimerSlackReachesOnlyTheChildThatAsks(t *testing.T) {
	g := NewWithT(t)
	slackOfChild := func(asked time.Duration) string {
		spec := shell(filepath.Join(t.TempDir(), "log"), "cat /proc/self/timerslack_ns")
		spec.TimerSlack = asked
		child, err := process.Start(spec)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(child.Wait()).To(Succeed())
		said, err := os.ReadFile(spec.Log)
		g.Expect(err).NotTo(HaveOccurred())
		return string(said)
	}
	usual := slackOfChild(0)
	g.Expect(slackOfChild(3 * time.Millisecond)).To(Equal("3000000\n"))
	g.Expect(slackOfChild(0)).To(Equal(usual))
}
