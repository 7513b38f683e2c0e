package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
	"github.com/karpenter-sawhorse/sawhorse/internal/invariant"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/page"
)

// replayArtifacts is not the default of other commands, which most often holds the finding that is replayed.
const replayArtifacts = artifacts.DefaultName + "-replay"

// Replay runs the case in a folder until it shows its finding, or has not in several runs. A case without a signature
// is run once. Whatever the judges find is new to a replay, even a known bug. An error means that there is no report.
func Replay(ctx context.Context, folder string, opts Options, out io.Writer) (report.Report, error) {
	c, err := cases.Read(folder)
	if err != nil {
		return report.Report{}, err
	}
	opts.Procs, opts.Artifacts = 1, cmp.Or(opts.Artifacts, replayArtifacts)
	if inside(folder, opts.Artifacts) {
		return report.Report{}, fmt.Errorf("the results would replace the finding in %s; choose another place with --artifacts", folder)
	}
	launcher, err := opts.prepare(ctx, false, out)
	if err != nil {
		return report.Report{}, err
	}
	return page.Publish(opts.Artifacts, out, func(dir *artifacts.Dir) (report.Report, error) {
		testers, err := benches(launcher, opts, c.Cloud, dir)
		if err != nil {
			return report.Report{}, err
		}
		setup := setupOf(launcher, opts)
		fmt.Fprintf(out, "Replaying %s: %s\n", folder, setup)
		results := newResults(setup, dir, func(string) string { return opts.Replay(folder) }, out)
		err = errors.Join(replay(ctx, testers[0], c, results), testers[0].close())
		if ctx.Err() != nil {
			err = nil
		}
		return results.finish(&corpus{}, ctx.Err() != nil, err), nil
	})
}

func replay(ctx context.Context, t tester, c cases.Case, results *results) error {
	for run := 1; run <= reruns; run++ {
		r, err := t.run(ctx, c)
		if err != nil {
			return err
		} else if r.Error != "" {
			return errors.New(r.Error)
		}
		wrong := lo.Filter(r.Findings, func(f invariant.Finding, _ int) bool { return f.Known == "" || f.Signature == c.Signature })
		for _, seen := range wrong {
			f, err := results.claim(c, r, seen)
			if err != nil {
				return err
			}
			if f != nil { // or it has the name of one before it
				f.State, f.Runs, f.Reproduced = report.NewFinding, run, 1
				if err := results.update(*f, "replayed"); err != nil {
					return err
				}
			}
		}
		if err := results.count(c, varied, r, &corpus{}); err != nil || len(wrong) > 0 || c.Signature == "" {
			return err
		}
	}
	return nil
}

func inside(path, dir string) bool {
	real := func(name string) string {
		absolute, _ := filepath.Abs(name)
		resolved, _ := filepath.EvalSymlinks(absolute) // one that does not exist holds nothing
		return cmp.Or(resolved, absolute) + string(filepath.Separator)
	}
	return strings.HasPrefix(real(path), real(dir))
}
