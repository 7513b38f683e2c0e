// Command mutants plants small bugs in a copy of Karpenter, one at a time, and reports which specs catch each.
// Run it as make mutants does. Its argument is a regular expression that selects bugs by name.
//
// The bugs are the patches in hack/mutants/bugs or, with --sample, changes drawn at random. See docs/planted-bugs.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/suites"
)

const (
	artifactsDir = "_artifacts-mutants"
	bugsDir      = "hack/mutants/bugs"
	asideFile    = "hack/mutants/set-aside.txt"
)

type options struct {
	selection, focus, coverage string
	sample, mostSpecs, procs   int
	seed                       int64
	// search, if set, is how long a search may take in place of the specs.
	search time.Duration
}

func main() {
	var opts options
	flag.IntVar(&opts.sample, "sample", 0, "draw this many mutants at random, in place of the patches")
	flag.Int64Var(&opts.seed, "seed", 1, "the seed of the sample, and of the specs")
	flag.StringVar(&opts.coverage, "coverage", "", "the artifacts of a run with coverage (default "+artifacts.DefaultName+" for a sample)")
	flag.IntVar(&opts.mostSpecs, "specs", 40, "run at most this many of the specs that reach a mutant")
	flag.StringVar(&opts.focus, "focus", "", "try the specs whose keys match this regular expression, on the mutants that are not yet caught")
	flag.IntVar(&opts.procs, "procs", min(runtime.GOMAXPROCS(0), 4), "try this many mutants side by side")
	flag.DurationVar(&opts.search, "for", 0, "search this long for each bug with generated cases, and run no specs")
	flag.Parse()
	opts.selection = strings.Join(flag.Args(), "|")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, opts)
	stop()
	if err != nil {
		log.SetFlags(0)
		log.Fatal(err)
	}
}

func run(ctx context.Context, opts options) (err error) {
	e := &experiment{options: opts, specs: suites.All()}
	mutants, err := e.choose(ctx)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(artifactsDir, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(artifactsDir, ".lock"))
	if locked, err := lock.TryLock(); !locked {
		return cmp.Or(err, errors.New("another make mutants is using "+artifactsDir+"; wait for it"))
	}
	defer lock.Close()

	err = e.run(ctx, mutants)
	if len(e.results) > 0 {
		fmt.Printf("\n%s The reports are in %s.\n", summary(e.results), artifactsDir)
		if e.sample > 0 && e.selection == "" {
			fmt.Println(estimate(e.results))
		}
	}
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("stopped after %d of %d mutants; the same command goes on from there", len(e.results), len(mutants))
	case err != nil:
		return err
	}
	byName := lo.KeyBy(mutants, func(m mutant) string { return m.name })
	if e.search == 0 && slices.ContainsFunc(e.results, func(r result) bool { return r.Verdict != caught && len(byName[r.Name].specs) > 0 }) {
		return errors.New("a bug survived the specs that it names; strengthen them")
	}
	return nil
}

// choose checks the options, and returns the mutants that they ask for.
func (e *experiment) choose(ctx context.Context) (mutants []mutant, err error) {
	wanted, err := regexp.Compile(e.selection)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the selection of bugs is no regular expression: %w", err)
	case e.sample < 0:
		return nil, fmt.Errorf("SAMPLE is the number of mutants to draw, and cannot be %d", e.sample)
	case e.search < 0:
		return nil, fmt.Errorf("FOR must be a time such as 30m, not %s", e.search)
	case e.procs < 1:
		return nil, fmt.Errorf("PROCS is the number of mutants to try side by side, and must be 1 or more, not %d", e.procs)
	case e.mostSpecs < 1:
		return nil, fmt.Errorf("SPECS is the most specs to run on a mutant, and must be 1 or more, not %d", e.mostSpecs)
	}
	if e.focused, err = matching(e.specs, e.focus); err != nil {
		return nil, err
	}
	if e.search > 0 { // a search takes all the cores itself
		e.procs = 1
	}
	if e.karpenter, err = findKarpenter(ctx); err != nil {
		return nil, err
	}
	if e.sample > 0 || e.coverage != "" {
		if e.chooser, err = newChooser(e.specs, cmp.Or(e.coverage, artifacts.DefaultName)); err != nil {
			return nil, err
		}
	}
	if e.sample > 0 {
		mutants, err = e.drawSample(ctx)
	} else {
		mutants, err = readBugs(ctx, bugsDir, wanted, e.karpenter)
	}
	mutants = lo.Filter(mutants, func(m mutant, _ int) bool { return wanted.MatchString(m.name) })
	if err == nil && len(mutants) == 0 {
		err = fmt.Errorf("no bug's name matches %q; the names are those of the files in %s, or those that a sample prints", e.selection, bugsDir)
	}
	for _, m := range mutants {
		if _, unknown := named(e.specs, m.specs); unknown != nil {
			return nil, fmt.Errorf("%s: %w", m.name, unknown)
		}
	}
	return mutants, err
}

func (e *experiment) drawSample(ctx context.Context) ([]mutant, error) {
	bugs, bugsErr := readBugs(ctx, bugsDir, regexp.MustCompile(""), e.karpenter)
	aside, asideErr := readAside(asideFile)
	changes, changesErr := allChanges(e.karpenter)
	if err := errors.Join(bugsErr, asideErr, changesErr); err != nil {
		return nil, err
	}
	for _, bug := range bugs {
		e.chooser.remember(bug, bug.specs...)
	}
	mutants, err := draw(changes, e.sample, e.seed)
	if err != nil {
		return nil, err
	}
	for i, m := range mutants {
		mutants[i].aside = cmp.Or(m.aside, aside[m.name])
	}
	fmt.Printf("Drew %d of %d mutants with seed %d. The coverage is that of %d of today's %d specs.\n",
		e.sample, len(changes), e.seed, len(e.chooser.specs), len(e.specs))
	return mutants, nil
}

// findKarpenter returns the directory of the Karpenter in go.mod.
func findKarpenter(ctx context.Context) (string, error) {
	dir, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/karpenter").Output()
	if err != nil {
		return "", fmt.Errorf("finding Karpenter's source: %w", err)
	}
	return strings.TrimSpace(string(dir)), nil
}
