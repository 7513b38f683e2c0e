package proc_test

import (
	"runtime"
	"testing"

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
