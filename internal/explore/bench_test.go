package explore

import (
	"bytes"
	"os"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
)

func TestWhatBreaksInOneCaseCostsNoOther(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out tests that start a cluster")
	}
	g, ctx := NewWithT(t), t.Context()
	launcher, err := Options{Procs: 1}.prepare(ctx, false, t.Output())
	g.Expect(err).NotTo(HaveOccurred())
	b := &bench{launcher: *launcher, dir: t.ArtifactDir(), watchdog: 5 * time.Minute}
	t.Cleanup(func() { g.Expect(b.close()).To(Succeed()) })
	plain := lo.Must(cases.Read("testdata/plain"))
	// hitting signals a component once the case has launched a node.
	hitting := func(component string, signal syscall.Signal) (result, error) {
		g.Expect(b.open(ctx)).To(Succeed())
		cluster := b.cluster
		go func() {
			for ; cluster.Lifetime().Err() == nil; time.Sleep(10 * time.Millisecond) {
				if log, _ := os.ReadFile(cluster.ControllerLog()); bytes.Contains(log, []byte("launched nodeclaim")) {
					_ = syscall.Kill(cluster.PIDs()[component], signal) // the outcome shows whether it arrived
					return
				}
			}
		}()
		return b.run(ctx, plain)
	}
	g.Expect(hitting("controller", syscall.SIGKILL)).To(HaveField("Findings", ConsistOf(HaveField("Signature", "no-crash/exited"))))
	b.watchdog = 3 * time.Second
	g.Expect(hitting("etcd", syscall.SIGSTOP)).To(HaveField("Error", ContainSubstring("the watchdog stopped it")))

	b.watchdog = 5 * time.Minute
	g.Expect(b.run(ctx, plain.Without("selector"))).To(And(HaveField("Refused", true), HaveField("Error", ContainSubstring("refuses Deployment web"))))
	cluster := b.cluster
	r, err := b.run(ctx, plain)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(r.Outcome).To(And(HaveField("Error", ""), HaveField("Findings", Not(ContainElement(HaveField("Known", ""))))))
	g.Expect(bytes.Count(r.files[artifacts.ControllerLog], []byte("launched nodeclaim"))).To(Equal(2), "one node, and another for it when it was deleted")
	g.Expect(b.cluster).To(BeIdenticalTo(cluster))

	api := lo.Must(client.New(cluster.Config(), client.Options{}))
	for list, left := range map[client.ObjectList]int{&corev1.NodeList{}: 1, &corev1.PodList{}: 0, &karpv1.NodeClaimList{}: 0, &karpv1.NodePoolList{}: 0} {
		g.Expect(api.List(ctx, list)).To(Succeed())
		g.Expect(list).To(HaveField("Items", HaveLen(left)))
	}
}
