package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
)

// experiment tries some mutants, a few side by side.
type experiment struct {
	options
	karpenter string
	// focused are those of the specs that the user wants tried, if any.
	specs, focused []framework.Spec
	// plain starts Karpenter with no mutant.
	plain *launch.Launcher

	mu sync.Mutex
	// chooser is nil if there is no coverage.
	chooser  *chooser
	progress progress
	results  []result
}

func (e *experiment) run(ctx context.Context, mutants []mutant) error {
	builds, err := planBuilds(mutants, e.karpenter)
	if err != nil {
		return err
	}
	for _, b := range builds {
		compiled, err := compile(ctx, b, e.karpenter, artifactsDir, e.search > 0)
		if err != nil {
			return err
		}
		if b.switched {
			if err := e.resume(compiled.Worker, compiled.Embedded.Binaries.Cloud); err != nil {
				return err
			}
			e.plain = planted(*compiled, "")
		}
		if err := e.tryAll(ctx, b.mutants, *compiled, len(mutants)); err != nil {
			return err
		}
	}
	if e.sample == 0 { // whoever asks for the same patches again wants them run again
		clear(e.progress.Results)
	}
	return e.progress.save(e.progressFile())
}

// tryAll shares the mutants of one build among the lanes.
func (e *experiment) tryAll(ctx context.Context, mutants []mutant, compiled launch.Launcher, total int) error {
	waiting := lo.SliceToChannel(len(mutants), mutants)
	lanes, ctx := errgroup.WithContext(ctx)
	for i := range e.procs {
		lanes.Go(func() error {
			for m := range waiting {
				r, err := e.judge(ctx, m, planted(compiled, m.name), lane{i + 1, e.procs})
				if err == nil {
					err = e.record(m, r, total)
				}
				if err != nil {
					return fmt.Errorf("trying %s: %w", m.name, err)
				}
			}
			return nil
		})
	}
	return lanes.Wait()
}

func (e *experiment) progressFile() string {
	if e.search > 0 {
		return filepath.Join(artifactsDir, fmt.Sprintf("search-%d-%s.json", e.seed, e.search))
	}
	if e.sample == 0 {
		return filepath.Join(artifactsDir, "patches.json")
	}
	return filepath.Join(artifactsDir, fmt.Sprintf("sample-%d.json", e.seed))
}

// resume takes up the work where it was stopped, if these programs and the choice of specs are the same.
func (e *experiment) resume(programs ...string) (err error) {
	inputs := []any{e.karpenter, e.seed}
	if e.chooser != nil {
		inputs = append(inputs, e.mostSpecs, e.chooser.covered.StartUp, e.chooser.covered.Specs)
	}
	for _, program := range programs {
		content, err := os.ReadFile(program)
		if err != nil {
			return err
		}
		inputs = append(inputs, sha256.Sum256(content))
	}
	e.progress, err = readProgress(e.progressFile(), digest(inputs...))
	return err
}

func (e *experiment) record(m mutant, r result, total int) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	r.Name, r.Wrong = m.name, m.wrong
	e.results = append(e.results, r)
	fmt.Printf("[%d/%d] %s\n", len(e.results), total, r)
	if r.Verdict == caught && e.chooser != nil {
		e.chooser.remember(m, r.Spec)
	}
	if r.Verdict == setAside || len(e.focused) > 0 && r.Verdict != caught { // other specs may yet catch it
		return nil
	}
	e.progress.Results[m.key()] = r
	return e.progress.save(e.progressFile())
}

func (e *experiment) judge(ctx context.Context, m mutant, with *launch.Launcher, in lane) (result, error) {
	e.mu.Lock()
	stored, done := e.progress.Results[m.key()]
	passed, specs := maps.Clone(e.progress.Passed), e.candidates(m)
	e.mu.Unlock()

	dir, of := filepath.Join(artifactsDir, m.name), len(specs)
	switch {
	case m.aside != "":
		return result{Verdict: setAside, Reason: m.aside}, nil
	case done && (stored.Verdict == caught || len(e.focused) == 0):
		return stored, nil
	case e.search > 0:
		return e.searchFor(ctx, with, dir)
	case of == 0 && e.chooser == nil:
		return result{Verdict: notTried, Reason: "it names no spec, and COVERAGE names no run by which to choose some"}, nil
	case of == 0:
		return result{Verdict: notReached}, nil
	case len(m.specs) == 0:
		specs = specs[:min(of, e.mostSpecs)]
	}
	without := &baseline{run: runnerOf(e.plain, e.seed, in), dir: filepath.Join(artifactsDir, "without", m.name), passed: passed}
	r, err := try(ctx, runnerOf(with, e.seed, in), without, specs, dir)
	if r.Of = of; done && r.Verdict != caught {
		r = stored
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	maps.Copy(e.progress.Passed, passed)
	return r, err
}

// candidates are the specs that the user or else a mutant names, or else those that reach it.
func (e *experiment) candidates(m mutant) []framework.Spec {
	if len(e.focused) > 0 {
		return e.focused
	}
	if len(m.specs) > 0 || e.chooser == nil {
		return lo.Must(named(e.specs, m.specs)) // choose has checked the names
	}
	return e.chooser.reaching(m)
}
