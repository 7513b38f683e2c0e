package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
)

// experiment tries some mutants, one after another.
type experiment struct {
	options
	karpenter string
	specs     []framework.Spec
	// chooser is nil if there is no coverage.
	chooser  *chooser
	progress progress
	without  baseline
	// plain starts Karpenter with no mutant.
	plain   *launch.Launcher
	results []result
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
			e.without = baseline{run: runnerOf(e.plain, e.seed), dir: filepath.Join(artifactsDir, "without"), passed: e.progress.Passed}
		}
		for _, m := range b.mutants {
			r, err := e.judge(ctx, m, planted(*compiled, m.name))
			if err != nil {
				return fmt.Errorf("trying %s: %w", m.name, err)
			}
			r.Name, r.Wrong = m.name, m.wrong
			e.results = append(e.results, r)
			if err := e.record(m, r); err != nil {
				return err
			}
			fmt.Printf("[%d/%d] %s\n", len(e.results), len(mutants), r)
		}
	}
	if e.sample == 0 { // whoever asks for the same patches again wants them run again
		clear(e.progress.Results)
	}
	return e.progress.save(e.progressFile())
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

func (e *experiment) record(m mutant, r result) error {
	if r.Verdict == caught && e.chooser != nil {
		e.chooser.remember(m, r.Spec)
	}
	if r.Verdict == setAside {
		return nil
	}
	e.progress.Results[m.key()] = r
	return e.progress.save(e.progressFile())
}

func (e *experiment) judge(ctx context.Context, m mutant, with *launch.Launcher) (result, error) {
	if m.aside != "" {
		return result{Verdict: setAside, Reason: m.aside}, nil
	}
	if stored, ok := e.progress.Results[m.key()]; ok {
		return stored, nil
	}
	if e.search > 0 {
		return e.searchFor(ctx, with, filepath.Join(artifactsDir, m.name))
	}
	specs, err := named(e.specs, m.specs)
	if err != nil {
		return result{}, err
	}
	of := len(specs)
	if of == 0 {
		if e.chooser == nil {
			return result{Verdict: notTried, Reason: "it names no spec, and COVERAGE names no run by which to choose some"}, nil
		}
		specs = e.chooser.reaching(m)
		if of = len(specs); of == 0 {
			return result{Verdict: notReached}, nil
		}
		specs = specs[:min(of, e.mostSpecs)]
	}
	r, err := try(ctx, runnerOf(with, e.seed), &e.without, specs, filepath.Join(artifactsDir, m.name))
	r.Of = of
	return r, err
}
