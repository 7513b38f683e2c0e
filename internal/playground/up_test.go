package playground

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
)

func TestAClusterThatIsUpServesOnlyItsOwnProvider(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	with := func(name string) launch.Options {
		file := filepath.Join(dir, name+".yaml")
		g.Expect(os.WriteFile(file, []byte("version: 1\ncontroller: {package: ./"+name+"}"), 0o600)).To(Succeed())
		return launch.Options{Provider: file}
	}
	upAgain := func(first, second launch.Options) error {
		record := func(opts launch.Options) Record {
			return Describe(lo.Must(launch.New(opts, io.Discard)), provider.Settings{})
		}
		return record(first).satisfies(record(second), second)
	}
	g.Expect(upAgain(with("acme"), with("acme"))).To(Succeed())
	g.Expect(upAgain(with("acme"), launch.Options{})).To(Succeed())
	g.Expect(upAgain(with("acme"), with("other"))).To(MatchError(ContainSubstring("cannot be applied")))
	g.Expect(upAgain(launch.Options{}, with("acme"))).To(MatchError(ContainSubstring("cannot be applied")))
}
