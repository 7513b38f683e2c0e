package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/coverage"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// named returns the specs that have one of some ids or keys.
func named(specs []framework.Spec, names []string) (found []framework.Spec, err error) {
	for _, name := range names {
		matching := lo.Filter(specs, func(spec framework.Spec, _ int) bool { return spec.ID == name || spec.Key() == name })
		if len(matching) == 0 {
			return nil, fmt.Errorf("there is no spec %q; make list prints them", name)
		}
		found = append(found, matching...)
	}
	return found, nil
}

// matching returns the specs whose keys match a regular expression, and none for the empty one.
func matching(specs []framework.Spec, focus string) ([]framework.Spec, error) {
	pattern, err := regexp.Compile(focus)
	if err != nil {
		return nil, fmt.Errorf("FOCUS is no regular expression: %w", err)
	}
	found := lo.Filter(specs, func(spec framework.Spec, _ int) bool { return focus != "" && pattern.MatchString(spec.Key()) })
	if focus != "" && len(found) == 0 {
		return nil, fmt.Errorf("no spec's key matches %q; make list prints them", focus)
	}
	return found, nil
}

// chooser knows from a covered run which specs reach a mutant, and guesses which of them will catch it soonest.
type chooser struct {
	// specs are those of today's that were in that run.
	specs   []framework.Spec
	covered coverage.Run
	// seconds is the real time that each spec took in that run.
	seconds map[string]float64
	// catches has, for each file, the ids or keys of the specs that have caught a mutant there.
	catches map[string][]string
}

func newChooser(specs []framework.Spec, dir string) (*chooser, error) {
	covered, err := coverage.Read(dir)
	if err != nil {
		return nil, fmt.Errorf("%w, and name that run's artifacts in COVERAGE", err)
	}
	run, err := report.Read(dir)
	seconds := lo.SliceToMap(run.Specs, func(spec report.Spec) (string, float64) { return spec.Key(), spec.WallSeconds })
	specs = lo.Filter(specs, func(spec framework.Spec, _ int) bool { return lo.HasKey(covered.Specs, spec.Key()) })
	return &chooser{specs: specs, covered: covered, seconds: seconds, catches: map[string][]string{}}, err
}

func (c *chooser) remember(m mutant, caughtBy ...string) {
	for _, file := range m.paths() {
		c.catches[file] = append(c.catches[file], caughtBy...)
	}
}

// reaching returns the specs that execute a mutant, best first.
func (c *chooser) reaching(m mutant) []framework.Spec {
	var blocks coverage.Set
	for _, p := range m.places {
		blocks.Join(c.covered.At(p.file, p.first, p.last))
	}
	specs := lo.Filter(c.specs, func(spec framework.Spec, _ int) bool {
		return c.covered.Specs[spec.Key()].Overlaps(blocks) || c.covered.StartUp.Overlaps(blocks)
	})

	// Variants of one spec tend to agree, so each counts for less than the one before.
	score, variants := c.scores(m, specs), map[string]float64{}
	bestFirst := func(a, b framework.Spec) int { return cmp.Compare(score[b.Key()], score[a.Key()]) }
	slices.SortStableFunc(specs, bestFirst)
	for _, spec := range specs {
		variants[spec.ID]++
		score[spec.Key()] /= variants[spec.ID]
	}
	slices.SortStableFunc(specs, bestFirst)
	return specs
}

// scores are high for a spec that is about the mutant's file, and is quick. Each block of the file is worth one point,
// shared among the specs that execute it, and so is each catch in the file.
func (c *chooser) scores(m mutant, specs []framework.Spec) map[string]float64 {
	score, paths := map[string]float64{}, m.paths()
	for i, block := range c.covered.Blocks {
		if slices.Contains(paths, block.File) {
			executing := lo.PickBy(c.covered.Specs, func(_ string, executed coverage.Set) bool { return executed.Has(i) })
			for key := range executing {
				score[key] += 1 / float64(len(executing))
			}
		}
	}
	for _, spec := range specs {
		for _, file := range paths {
			score[spec.Key()] += float64(lo.CountBy(c.catches[file], func(name string) bool { return name == spec.ID || name == spec.Key() }))
		}
		score[spec.Key()] /= max(c.seconds[spec.Key()], 1)
	}
	return score
}
