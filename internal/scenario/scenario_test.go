package scenario

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// fakeCluster has a line for each thing that is done to it.
type fakeCluster struct {
	now   time.Duration
	lines []string
}

func (c *fakeCluster) note(documents ...manifest.Document) error {
	for _, d := range documents {
		c.lines = append(c.lines, fmt.Sprint(c.now, " ", d.GetName(), " ", d.Object["spec"]))
	}
	return nil
}

func (c *fakeCluster) WaitUntil(_ context.Context, at time.Duration) error {
	c.now = at
	return nil
}

func (c *fakeCluster) KillController(context.Context) error {
	c.lines = append(c.lines, fmt.Sprint(c.now, " kill"))
	return nil
}

func (c *fakeCluster) StartController(context.Context) error {
	c.lines = append(c.lines, fmt.Sprint(c.now, " start"))
	return nil
}

func (c *fakeCluster) Apply(_ context.Context, _ int, e Event) error { return c.note(e.Manifests...) }

func (c *fakeCluster) Inject(_ context.Context, f manifest.Document) error { return c.note(f) }

func (c *fakeCluster) Zones() ([]string, string) { return []string{"a", "b", "c"}, "b" }

func script(name string, length time.Duration, seed int64, notes *report.Notes) ([]string, error) {
	s, err := Load(name)
	if err != nil {
		return nil, err
	}
	events, err := s.Events(length, seed, notes)
	if err != nil {
		return nil, err
	}
	var cluster fakeCluster
	err = Play(context.Background(), &cluster, events, seed)
	return cluster.lines, err
}

func TestVersion1(t *testing.T) {
	g, notes := NewWithT(t), &report.Notes{}
	g.Expect(script("testdata/version-1.yaml", time.Hour, 1, notes)).To(HaveExactElements(
		"0s web map[replicas:9]",
		MatchRegexp(`^5m0s sold-out map\[offerings:map\[zones:\[b\]\] seed:\d+ type`),
		"10m0s not-ready map[seed:7 type:NotReady]",
		"35m0s not-ready-2 map[seed:7 type:NotReady]",
		"58m0s kill", "1h0m0s start",
	))
	g.Expect(notes.Warnings).To(ConsistOf(ContainSubstring("Step 5 of the scenario is at 2h")))
}

func TestRandomDrawsEveryFaultAndRepeatsWithItsSeed(t *testing.T) {
	g := NewWithT(t)
	day := func(seed int64) string {
		return strings.Join(lo.Must(script("random", 24*time.Hour, seed, &report.Notes{})), "\n")
	}
	first := day(1)
	g.Expect(day(1)).To(Equal(first))
	g.Expect(day(2)).NotTo(Equal(first))
	g.Expect(first).To(ContainSubstring(" kill"))
	for _, info := range fault.Types() {
		g.Expect(first).To(ContainSubstring("type:%s]", info.Type))
	}
}

func TestTheBuiltInScenariosAreOrdinaryFiles(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Names()).To(ConsistOf("quiet", "node-failures", "zone-outage", "spot-interruptions", "capacity-shortage", "random"))
	for _, name := range Names() {
		lines, err := script(name, time.Hour, 1, &report.Notes{})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(len(lines) == 0).To(Equal(name == "quiet"), name)
		g.Expect(script("builtin/"+name+".yaml", time.Hour, 1, &report.Notes{})).To(Equal(lines))
	}
}

func TestAStepMayMergeAnother(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "s.yaml")
	t.Setenv("LATER", "7m")
	g.Expect(os.WriteFile(path, []byte(`apiVersion: sawhorse.test/v1alpha1
kind: Scenario
steps:
  - &step {at: 1m, apply: {apiVersion: sawhorse.test/v1alpha1, kind: Fault, spec: {type: Silent, seed: 3}}}
  - <<: *step
    at: ${LATER}
`), 0o600)).To(Succeed())
	g.Expect(script(path, time.Hour, 1, &report.Notes{})).To(HaveExactElements("1m0s silent map[seed:3 type:Silent]", "7m0s silent-2 map[seed:3 type:Silent]"))
}

func TestMistakesNameTheirPlace(t *testing.T) {
	const head, aFault = "apiVersion: sawhorse.test/v1alpha1\nkind: Scenario\nsteps:\n- ", "apply: {apiVersion: sawhorse.test/v1alpha1, kind: Fault, spec: "
	for text, want := range map[string]string{
		"":                                  "empty",
		"steps: []":                         "begins with apiVersion",
		head + "at: soon":                   `:4: steps\[0\].at: cannot be "soon"`,
		head + "at: 90":                     `at: cannot be 90: a duration .* 90s`,
		head + `at: "90"`:                   `at: cannot be "90": a duration .* 90s`,
		head + "every: 1d":                  `every: cannot be "1d": a duration .* 24h`,
		head + aFault + "{duration: 5min}}": `spec.duration: cannot be "5min": a duration .* 5m`,
		head + "after: 5m":                  `steps\[0\].after: unknown field`,
		head + "at: 5m":                     "does nothing",
		head + "at: -5m":                    "negative",
		head + "every: 0s":                  "10s or more",
		head + "apply: web.yaml":            "apply takes manifests",
		head + aFault + "{type: Silnet}}":   `spec.type: "Silnet" is no type of fault.*Silent`,
		head + aFault + "{cuont: 1}}":       "spec.cuont: unknown field",
		head + aFault + "{type: $NO_SUCH}}": "NO_SUCH is not set",
	} {
		g, path := NewWithT(t), filepath.Join(t.TempDir(), "s.yaml")
		g.Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
		g.Expect(script(path, time.Hour, 1, &report.Notes{})).Error().To(MatchError(MatchRegexp(want)), text)
	}
}
