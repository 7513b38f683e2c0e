// Command mutants plants small bugs in a copy of Karpenter, one at a time, and reports which specs catch each.
// Run it as make mutants does. Its argument is a regular expression that selects bugs by name.
//
// A bug is a patch in hack/mutants/bugs whose first line is "# what is wrong; caught by spec, spec".
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/build/toolchain"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

const (
	artifactsDir  = "_artifacts-mutants"
	longestReason = 300
)

func main() {
	survivors, err := run(context.Background(), strings.Join(os.Args[1:], "|"))
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(2)
	}
	if survivors > 0 {
		os.Exit(1)
	}
}

func run(ctx context.Context, selection string) (survivors int, err error) {
	bugs, err := selectBugs("hack/mutants/bugs", selection)
	if err != nil {
		return 0, err
	}
	cache, err := toolchain.CacheDir()
	if err != nil {
		return 0, err
	}
	// The copy keeps its path from bug to bug and from run to run, so that only what a bug changes is compiled.
	tree := filepath.Join(cache, "karpenter-with-a-bug")
	lock := flock.New(tree + ".lock")
	if err := lock.Lock(); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	for i, b := range bugs {
		if err := b.plant(ctx, tree); err != nil {
			return 0, err
		}
		failures, err := b.hunt(ctx, tree)
		if err != nil {
			return 0, err
		}
		verdict := "caught by " + strings.Join(lo.Map(failures, func(spec report.Spec, _ int) string { return spec.Key() }), ", ")
		if len(failures) == 0 {
			verdict = "SURVIVED " + strings.Join(b.specs, ", ")
			survivors++
		}
		fmt.Printf("[%d/%d] %s (%s): %s\n", i+1, len(bugs), b.name, b.wrong, verdict)
		for _, spec := range failures { // so that one can tell whether it failed for the bug
			fmt.Printf("    %s: %s\n", spec.Key(), lo.Ellipsis(strings.Join(strings.Fields(spec.Reason), " "), longestReason))
		}
	}
	fmt.Printf("%d caught, %d survived. The reports are in %s.\n", len(bugs)-survivors, survivors, artifactsDir)
	return survivors, nil
}

// plant makes tree a fresh copy of the Karpenter in go.mod, with the bug in it.
func (b bug) plant(ctx context.Context, tree string) error {
	original, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/karpenter").Output()
	if err != nil {
		return fmt.Errorf("finding Karpenter's source: %w", err)
	}
	if err := errors.Join(os.RemoveAll(tree), os.CopyFS(tree, os.DirFS(strings.TrimSpace(string(original))))); err != nil {
		return err
	}
	apply := exec.CommandContext(ctx, "patch", "--strip=1", "--forward", "--directory="+tree)
	apply.Stdin = strings.NewReader(b.patch)
	if out, err := apply.CombinedOutput(); err != nil {
		return fmt.Errorf("%s no longer fits Karpenter; rewrite or remove it: %w\n%s", b.name, err, out)
	}
	return nil
}

// hunt runs the bug's specs, and returns those that failed.
func (b bug) hunt(ctx context.Context, tree string) ([]report.Spec, error) {
	dir := filepath.Join(artifactsDir, b.name)
	focus := "^(" + strings.Join(lo.Map(b.specs, func(spec string, _ int) string { return regexp.QuoteMeta(spec) }), "|") + ")$"
	cmd := exec.CommandContext(ctx, "bin/sawhorse", "run", "--karpenter", tree, "--focus", focus, "--artifacts", dir)
	if out, err := cmd.CombinedOutput(); err != nil && cmd.ProcessState.ExitCode() != 1 {
		return nil, fmt.Errorf("running the specs of %s: %w\n%s", b.name, err, out)
	}
	result, err := report.Read(dir)
	return result.In(report.Failed), err
}
