package rehearsal

import (
	"errors"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/scenario"
)

// prune makes the edit of --then delete what the first of the files has and it has not, as a GitOps tool would.
func (p *Plan) prune() error {
	if len(p.Then) != 1 || p.Files[0] == fleet.Stdin {
		return errors.New("--prune takes one --then for the new version of the first -f, which must be a path")
	}
	before, err := fleet.Read(p.Files[:1], nil, &report.Notes{})
	simulated := func(d manifest.Document) string {
		if object, err := p.fleet.Find(d); err == nil {
			return object.String()
		}
		return ""
	}
	edit := &p.events[slices.IndexFunc(p.events, func(event scenario.Event) bool { return event.Step == 0 && len(event.Manifests) > 0 })]
	kept := lo.Keyify(append(lo.Map(edit.Manifests, func(d manifest.Document, _ int) string { return simulated(d) }), ""))
	edit.Deletions = lo.Reject(lo.UniqBy(before, simulated), func(d manifest.Document, _ int) bool { return lo.HasKey(kept, simulated(d)) })
	return err
}
