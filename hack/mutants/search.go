package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// searchFor runs generated cases on a mutant, from an empty corpus, until one has a finding that a replay without the
// mutant does not show.
func (e *experiment) searchFor(ctx context.Context, with *launch.Launcher, dir string) (result, error) {
	opts := explore.Options{
		For: e.search, Seed: &e.seed, Source: explore.Generated, Watchdog: specLimit,
		Replay: func(dir string) string { return "make explore REPLAY=" + dir },
	}
	control := opts
	control.Launcher, control.Artifacts = e.plain, filepath.Join(artifactsDir, "without", "replay")

	var oneReplay sync.Mutex
	var culprit string
	opts.Launcher, opts.Artifacts, opts.Enough = with, dir, func(folder string) (bool, error) {
		oneReplay.Lock()
		defer oneReplay.Unlock()
		if culprit != "" {
			return true, nil
		}
		replayed, err := explore.Replay(ctx, folder, control, io.Discard)
		if err := problem(replayed, err); err != nil {
			return false, fmt.Errorf("replaying %s without the mutant: %w", folder, err)
		}
		if name := filepath.Base(folder); !lo.SomeBy(replayed.Search.Findings, func(f report.Finding) bool { return f.Name == name }) {
			culprit = name
		}
		return culprit != "", nil
	}
	searched, err := explore.Run(ctx, opts, io.Discard)
	if err := cmp.Or(ctx.Err(), problem(searched, err)); err != nil {
		return result{}, err
	}
	own, others := lo.FilterReject(searched.Search.In(report.NewFinding), func(f report.Finding, _ int) bool { return f.Name == culprit })
	r := result{
		Verdict: survived, Reason: "none of " + report.Count(searched.Search.Cases, "case") + " showed it",
		FailAnyway: lo.Map(others, func(f report.Finding, _ int) string { return f.Signature }),
	}
	if f, found := lo.First(own); found {
		r.Verdict, r.Spec = caught, f.Signature
		r.Reason = fmt.Sprintf("after %s and %s: %s", report.Span(f.FirstSeconds), report.Count(searched.Search.Cases, "case"), oneLine(f.Happened, 300))
	}
	return r, nil
}

func problem(r report.Report, err error) error {
	if err == nil && r.Error != "" {
		return errors.New(r.Error)
	}
	return err
}
