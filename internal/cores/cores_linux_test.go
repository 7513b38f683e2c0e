package cores_test

import (
	"runtime"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/internal/cores"
)

func TestAThreadIsConfinedUntilItsRelease(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	g, all := NewWithT(t), cores.Allowed()
	g.Expect(all).To(HaveLen(runtime.NumCPU()))

	last := all[len(all)-1:]
	release := last.Confine()
	g.Expect(cores.Allowed()).To(Equal(last))
	release()
	g.Expect(cores.Allowed()).To(Equal(all))
}
