package kind

import (
	"encoding/json"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

func ownerOf(t *testing.T, cache string) owner {
	t.Setenv("SAWHORSE_CACHE", cache)
	return lo.Must(newOwner())
}

func TestOnlyAClusterWhoseEveryNodeBearsOurMarkIsOurs(t *testing.T) {
	us, them := ownerOf(t, t.TempDir()), ownerOf(t, t.TempDir())
	node := func(mount string) container {
		var c container
		lo.Must0(json.Unmarshal(fmt.Appendf(nil, `{"Id": "c", "Mounts": [{"Destination": %q}, {"Destination": "/var"}]}`, mount), &c))
		return c
	}
	for name, tc := range map[string]struct {
		nodes []container
		want  origin
	}{
		"no node":                  {nil, absent},
		"our mark":                 {[]container{node(us.mark)}, ours},
		"another cache's mark":     {[]container{node(them.mark)}, otherSawhorse},
		"no mark":                  {[]container{node("/lib/modules")}, foreign},
		"a second, unmarked, node": {[]container{node(us.mark), node("/lib/modules")}, foreign},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(us.originOf(tc.nodes)).To(Equal(tc.want)) })
	}
}

func TestANameIsHeldByOneRunAtATime(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	first, second := ownerOf(t, dir), ownerOf(t, dir)
	g.Expect(second.mark).To(Equal(first.mark))

	held := lo.Must(first.tryClaim("sawhorse-1"))
	g.Expect(held).NotTo(BeNil())
	g.Expect(second.tryClaim("sawhorse-1")).To(BeNil())
	held.release()
	g.Expect(second.tryClaim("sawhorse-1")).NotTo(BeNil())
}

func TestEveryNodeOfTheConfigurationIsMarked(t *testing.T) {
	g := NewWithT(t)
	config, err := markedConfig("/mark")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(config.Nodes).To(HaveEach(HaveField("ExtraMounts", ContainElement(HaveField("ContainerPath", "/mark")))))
}

func TestNoDockerCommandIsExplained(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := NewFactory(t.Context(), FactoryOptions{Clusters: 1})
	NewWithT(t).Expect(err).To(And(MatchError(ErrNoDocker), MatchError(MatchRegexp("no docker command.*\nInstall it"))))
}
