package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/proc/scratch"
	"github.com/karpenter-sawhorse/sawhorse/internal/providerfile"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/job"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
)

// runForeign runs specs against somebody else's provider.
func runForeign(described providerfile.Resolved, rules selection.Rules, opts runner.Options, run func(runner.Options) error) error {
	private, err := scratch.New()
	if err != nil {
		return err
	}
	description := private.Path("provider.json")
	if err := os.WriteFile(description, lo.Must(json.Marshal(described)), 0o600); err != nil {
		return errors.Join(err, private.Remove())
	}
	asSelected := lo.KeyBy(opts.Specs, framework.Spec.Key)
	opts.Specs = lo.Map(opts.Specs, func(spec framework.Spec, _ int) framework.Spec { return rules.Adapt(spec) })
	opts.Repairs = rules.Provider.Repairs
	prepare := opts.Prepare
	opts.Prepare = func(ctx context.Context, clusters int) (runner.Backend, error) {
		backend, err := prepare(ctx, clusters)
		rules.Karpenter = cmp.Or(rules.Karpenter, backend.Karpenter)
		backend.Foreign = cmp.Or(backend.Foreign, &job.Foreign{KubeletFaults: true})
		backend.Foreign.Description, backend.Foreign.Karpenter = description, rules.Karpenter
		backend.Skip = func(spec framework.Spec) string { return rules.Skip(asSelected[spec.Key()]) }
		return backend, err
	}
	err = run(opts)
	return cmp.Or(err, private.Remove())
}

// embeddedRules are for a provider's controller on the embedded cluster, which has our kubelets and no more of our cloud.
func embeddedRules(described providerfile.Resolved) selection.Rules {
	p := described.Provider()
	p.Faults = fault.KubeletLayer.Types()
	p.Supports = slices.Concat(p.Supports, []provider.Capability{provider.Restarts, provider.Metrics, provider.ShowsLog})
	return selection.Rules{Provider: p, Karpenter: described.Controller.KarpenterRelease, Why: untimed(described.File)}
}

// untimed explains why a condition that was named is of no use.
func untimed(file providerfile.File) map[provider.Capability]string {
	why := map[provider.Capability]string{}
	for role, reboot := range map[provider.Capability]bool{provider.RepairsOwnCondition: false, provider.Reboots: true} {
		if named := file.Named(reboot); file.Untimed(reboot) {
			why[role] = "the toleration of " + named.String() + " is not known; give " +
				lo.Ternary(reboot, "--reboot-toleration", "--repair-toleration") + ", or its policy under repairs in the provider file"
			why[provider.Repairs(named.Type, named.Status)] = why[role]
		}
	}
	return why
}
