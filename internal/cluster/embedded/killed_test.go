package embedded_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded/embeddedtest"
	"github.com/karpenter-sawhorse/sawhorse/internal/proc/scratch"
)

const launcherVariable = "PLAY_THE_LAUNCHER"

type launched struct {
	PIDs       map[string]int
	Kubeconfig string
}

func TestNothingOutlivesAKilledLauncher(t *testing.T) {
	g := NewWithT(t)
	if os.Getenv(launcherVariable) != "" {
		c := embeddedtest.Start(t)
		g.Expect(json.NewEncoder(os.Stdout).Encode(launched{c.PIDs(), c.Kubeconfig()})).To(Succeed())
		c.Skip(t, 24*time.Hour)
		return
	}
	embeddedtest.Options(t)
	t.Setenv("TMPDIR", shortTempDir(t))
	launcher := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+t.Name())
	launcher.Env = append(os.Environ(), launcherVariable+"=true")
	output, err := launcher.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(launcher.Start()).To(Succeed())
	var cluster launched
	g.Expect(json.NewDecoder(output).Decode(&cluster)).To(Succeed())
	g.Expect(cluster.PIDs).To(HaveLen(6))

	g.Expect(launcher.Process.Kill()).To(Succeed())
	_ = launcher.Wait()
	for name, pid := range cluster.PIDs {
		g.Eventually(func() []byte {
			state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
			return state
		}, time.Minute).Should(Or(BeEmpty(), HavePrefix("Z")), name) // some containers never reap
	}

	g.Expect(cluster.Kubeconfig).To(BeAnExistingFile())
	next, err := scratch.New()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(next.Remove()).To(Succeed())
	g.Expect(cluster.Kubeconfig).NotTo(BeAnExistingFile(), "the next run removes the credentials")
}
