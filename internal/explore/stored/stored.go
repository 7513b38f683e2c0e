// Package stored holds the findings that are checked in, and the other bugs that a search knows of.
package stored

import (
	"bytes"
	"embed"
	"io/fs"
	"path"
	"sync"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
)

// Suite is that of the specs that the findings make.
const Suite = "found"

//go:embed findings
var files embed.FS

// Finding is a folder that is checked in.
type Finding struct {
	Name string
	cases.Header
	Files fs.FS
	// Control stands for the case of a known bug without the first of its needs, which must pass.
	Control bool
}

// All returns each finding, and after a known bug its control. It panics if a folder is damaged, with the cause.
var All = sync.OnceValue(func() (all []Finding) {
	for _, file := range lo.Must(fs.Glob(files, "findings/*/"+cases.HeaderFile)) {
		dir := path.Dir(file)
		header := lo.Must(cases.ReadHeader(file, bytes.NewReader(lo.Must(files.ReadFile(file)))))
		finding := Finding{Name: path.Base(dir), Header: header, Files: lo.Must(fs.Sub(files, dir))}
		if all = append(all, finding); finding.KnownBug != nil {
			finding.Control = true
			all = append(all, finding)
		}
	}
	return all
})

// Find returns the finding whose spec has a key.
func Find(key string) (Finding, bool) {
	return lo.Find(All(), func(f Finding) bool { return f.spec().Key() == key })
}

// Specs describe the findings to a run.
func Specs() []framework.Spec {
	return lo.Map(All(), func(f Finding, _ int) framework.Spec { return f.spec() })
}

// spec has a body only for the clusters on which a worker does not play the case instead.
func (f Finding) spec() framework.Spec {
	spec := framework.Spec{
		ID: Suite + "-" + f.Name, Name: "gets through the case " + f.Name, Takes: 10 * time.Minute, Disruptive: true,
		Settings: provider.Settings{FeatureGates: f.FeatureGates, Flags: f.Flags}, // so that a release without one of them skips it
		Body: func(ginkgo.SpecContext, *framework.Sandbox) {
			ginkgo.Skip("a stored finding takes over the whole cluster, so it runs only on the embedded one, with the fake cloud and the skipping clock")
		},
	}
	if f.Control {
		spec.Variant, spec.Name = "control", spec.Name+" without "+f.KnownBug.Needs[0]
	} else if bug := f.KnownBug; bug != nil {
		spec.KnownBug = &framework.KnownBug{Problem: bug.Problem, Cause: bug.Cause, Report: bug.Report}
	}
	return spec
}
