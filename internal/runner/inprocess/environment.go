package inprocess

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/existing"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
)

// environment is made before the spec runs, and began is set when it does.
func (r *run) environment(spec framework.Spec, dir string, began *time.Time) framework.Environment {
	rules := r.Survey.Rules
	env := framework.Environment{
		Config: r.Survey.Config, Provider: selection.Narrow(rules.Provider), Settings: selection.InEffect(spec.Settings, rules.Karpenter),
		Run: r.id, Seed: *r.report.Seed, Dir: r.Artifacts.Path(dir), Shared: true, Abort: r.going,
	}
	env.Provider.Controller = r.cluster
	if log := env.Provider.Log; log != nil {
		env.FollowLog = func(ctx context.Context) (io.ReadCloser, error) {
			before, err := log(ctx)
			return existing.Later(func(ctx context.Context) (string, error) {
				all, err := log(ctx)
				return strings.TrimPrefix(all, before), err
			}), err
		}
	} else if r.Survey.Logger != nil {
		r.Survey.Logger.LendLog(&env)
	}
	if env.Provider.Calls != nil {
		env.Provider.Calls = callsSince{env.Provider.Calls, began}
	}
	return env
}

// callsSince hides the calls of earlier specs.
type callsSince struct {
	all   provider.CallLog
	began *time.Time
}

func (c callsSince) Calls(ctx context.Context) ([]provider.Call, error) {
	calls, err := c.all.Calls(ctx)
	return lo.Filter(calls, func(call provider.Call, _ int) bool { return !call.At.Before(*c.began) }), err
}
