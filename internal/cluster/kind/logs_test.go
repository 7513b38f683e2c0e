package kind

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestStreamsThatBreakOffYieldEachLineOnce(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	var whole, copied strings.Builder
	for range 300 {
		fmt.Fprintln(&whole, strings.Repeat("x", random.IntN(3)*3000)) // many are equal, empty or long
	}
	var p process
	for range 20 {
		cut := whole.String()[:random.IntN(whole.Len())] + "the kubelet's error"
		g.Expect(p.copyNewLines(&copied, strings.NewReader(cut))).To(MatchError(io.EOF))
	}
	g.Expect(p.copyNewLines(&copied, strings.NewReader(whole.String()))).To(MatchError(io.EOF))
	g.Expect(copied.String()).To(Equal(whole.String()))
}

func TestCredentialsAreRedactedAndNothingElse(t *testing.T) {
	for text, want := range map[string]string{
		`"HTTPS_PROXY=http://me:p@ss@proxy:3128",`:       `"HTTPS_PROXY=http://REDACTED@proxy:3128",`,
		`"http_proxy=me:secret@proxy:3128"`:              `"http_proxy=REDACTED@proxy:3128"`,
		`token: abcdef.0123456789abcdef`:                 `token: REDACTED`,
		`"https://10.96.0.1/api" kindest/node@sha256:09`: `"https://10.96.0.1/api" kindest/node@sha256:09`,
	} {
		NewWithT(t).Expect(string(redact([]byte(text)))).To(Equal(want))
	}
}

func TestEveryEndOfAProcessIsNoticed(t *testing.T) {
	pod := func(status corev1.ContainerStatus) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "p"},
			Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}},
		}
	}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	killed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}}
	deleting := pod(corev1.ContainerStatus{State: running})
	deleting.DeletionTimestamp = new(metav1.Now())

	g := NewWithT(t)
	g.Expect(ending(pod(corev1.ContainerStatus{State: running}))).To(BeEmpty())
	g.Expect(ending(pod(corev1.ContainerStatus{State: killed}))).To(Equal("exited with status 137 (OOMKilled)"))
	g.Expect(ending(pod(corev1.ContainerStatus{State: running, LastTerminationState: killed, RestartCount: 1}))).To(ContainSubstring("137"))
	g.Expect(ending(pod(corev1.ContainerStatus{State: running, RestartCount: 1}))).To(Equal("was restarted"))
	g.Expect(ending(deleting)).To(Equal("was deleted"))
	g.Expect(ending(nil)).To(Equal("was deleted"))
}

func TestSettingsReachThePodUnexpanded(t *testing.T) {
	NewWithT(t).Expect(containerEnv([]string{`POLICY=a=^$(HOME)$`})).To(ConsistOf(corev1.EnvVar{Name: "POLICY", Value: `a=^$$(HOME)$$`}))
}
