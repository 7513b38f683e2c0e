// Package gotest fits a run into go test: it keeps to the test's timeout, and gives the test its verdicts.
package gotest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// StopInTime returns a context that ends early enough to clean up, since at its deadline go test ends the process without
// any. It refuses specs that would not be done by then. A cleanUp of zero is the default.
func StopInTime(ctx context.Context, deadline time.Time, takes, cleanUp time.Duration) (context.Context, context.CancelFunc, error) {
	reserve := provider.Timeouts{CleanUp: cleanUp}.WithDefaults().CleanUp + time.Minute
	if needed, left := takes*3/2+reserve, time.Until(deadline); takes > 0 && left < needed {
		return nil, nil, fmt.Errorf("go test's timeout would end the run in %s, before it has cleaned up: the specs take about %s, and clean-up may take %s. "+
			"Nothing was created. Use go test -timeout=%dm, or -timeout=0", left.Round(time.Second), takes, reserve, needed/time.Minute+2)
	}
	ctx, stop := context.WithDeadlineCause(ctx, deadline.Add(-reserve),
		errors.New("go test's timeout is near, so the run stopped to clean up; give a longer -timeout"))
	return ctx, stop, nil
}

// ReportRun fails a test for what went wrong outside the specs.
func ReportRun(t testing.TB, result report.Report) {
	t.Helper()
	if result.Error != "" || result.Interrupted {
		t.Error(cmp.Or(result.Error, "the run was interrupted"))
	}
}

// ReportSpec ends a test as a spec ended.
func ReportSpec(t testing.TB, spec report.Spec) {
	t.Helper()
	switch spec.Verdict() {
	case report.Failed:
		t.Error(spec.Reason)
	case report.Skipped:
		t.Skip(spec.Reason)
	case report.NotProved:
		t.Skip("Not proved, because a race in Karpenter struck. " + spec.Reason)
	case report.KnownBug:
		t.Log("A known bug. " + spec.Reason)
	}
}
