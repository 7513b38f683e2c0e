package embedded_test

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/internal/build"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded/embeddedtest"
)

func TestCoverageOutlivesAKilledControllerAndIsCountedOnce(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	c := embeddedtest.Start(t, func(opts *embedded.Options) {
		var err error
		opts.Binaries, err = build.Local(ctx, build.Options{Progress: os.Stderr, NoWorker: true, Cover: true})
		g.Expect(err).NotTo(HaveOccurred())
	})
	executed := func() int {
		profile, err := c.Coverage(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		return profile.Executed.Len()
	}

	g.Expect(c.Kill(ctx)).To(Succeed())
	g.Expect(executed()).To(BeNumerically(">", 100), "the blocks that it executed as it started")
	g.Expect(executed()).To(BeZero())
}
