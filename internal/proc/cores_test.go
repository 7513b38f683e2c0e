package proc_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/internal/proc"
)

func TestClustersAreConfinedOnlyWithOneCoreEach(t *testing.T) {
	g, allowed := NewWithT(t), proc.Cores{2, 5}
	g.Expect(allowed.Share(1, 2)).To(Equal(proc.Cores{2}))
	g.Expect(allowed.Share(2, 2)).To(Equal(proc.Cores{5}))
	g.Expect(allowed.Share(1, 1)).To(BeEmpty(), "a core to spare")
	g.Expect(allowed.Share(3, 3)).To(BeEmpty(), "a core too few")
	g.Expect(proc.Cores{}.Share(1, 1)).To(BeEmpty(), "a system that does not tell")
}
