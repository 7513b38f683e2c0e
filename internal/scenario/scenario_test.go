package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// script has a line for each thing that happens.
func script(name string, length time.Duration, seed int64, notes *report.Notes) (lines []string, err error) {
	s, err := Load(name)
	if err != nil {
		return nil, err
	}
	events, err := s.Events(length, seed, notes)
	if err != nil {
		return nil, err
	}
	faults, err := Aim(events, seed, []string{"a", "b", "c"}, "b")
	for i, aimed := range faults {
		event := events[i]
		if event.Kill || event.Start {
			lines = append(lines, fmt.Sprint(event.At, lo.Ternary(event.Kill, " kill", " start")))
		}
		for _, d := range append(event.Manifests, aimed...) {
			lines = append(lines, fmt.Sprint(event.At, " ", d.GetName(), " ", d.Object["spec"]))
		}
	}
	return lines, err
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

func TestRandomDealsEveryFaultAndRepeatsWithItsSeed(t *testing.T) {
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
		g.Expect(lines).To(lo.Ternary(name == "quiet", BeEmpty(), Not(BeEmpty())))
		g.Expect(script("builtin/"+name+".yaml", time.Hour, 1, &report.Notes{})).To(Equal(lines))
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	const head, aFault = "apiVersion: sawhorse.test/v1alpha1\nkind: Scenario\nsteps:\n- ", "apply: {apiVersion: sawhorse.test/v1alpha1, kind: Fault, spec: "
	for text, want := range map[string]string{
		"":                                  "empty",
		"steps: []":                         "begins with apiVersion",
		head + "at: soon":                   `:4: steps\[0\].at: cannot be "soon"`,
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
