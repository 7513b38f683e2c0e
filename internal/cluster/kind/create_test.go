package kind

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestKubeadmsErrorOutlastsItsStackTrace(t *testing.T) {
	const cause = "error: context deadline exceeded\n"
	output := cause + "k8s.io/workflow.(*Runner).Run\n\tk8s.io/workflow/runner.go:234\nruntime.goexit\n\truntime/asm_amd64.s:1693"
	NewWithT(t).Expect(withoutStack(output)).To(Equal(cause))
}
