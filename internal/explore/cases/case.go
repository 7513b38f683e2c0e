// Package cases holds what a search runs: a small cluster and what happens to it, as a value and as a folder.
package cases

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/invariant"
)

// A step cannot know the name of a Node, a NodeClaim or a workload's pod, so it gives one of these. No object can have them.
const (
	Oldest = "OLDEST"
	Newest = "NEWEST"
)

// Object is a manifest, or a part of one.
type Object = *unstructured.Unstructured

// Case is a cluster and what happens to it, or else a spec and the Fault that disturbs it.
type Case struct {
	Header
	// Objects are created at the start. A disturbed spec has only its Fault.
	Objects []Object
	// Steps are in order of time.
	Steps []Step
	// Cloud is nil unless the case began as a user's files.
	Cloud *Cloud
}

// Header is all of a case that is no manifest.
type Header struct {
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
	// Flags are Karpenter's, without dashes.
	Flags map[string]string `json:"flags,omitempty"`
	// Repairs, if there are any, replace the fake cloud's repair policies.
	Repairs []provider.RepairPolicy `json:"repairs,omitempty"`
	// TimeZone, such as Asia/Kolkata, is Karpenter's local one.
	TimeZone string `json:"timeZone,omitempty"`
	// RestartAtRest restarts Karpenter in the end, to see that nothing changes.
	RestartAtRest bool `json:"restartAtRest,omitempty"`

	// Spec is the key of the spec to run, if the case is one. Undisturbed is how that ended without the Fault.
	Spec        string              `json:"spec,omitempty"`
	Undisturbed *invariant.EndState `json:"undisturbed,omitempty"`

	// Signature is that of the finding that the case shows.
	Signature string `json:"signature,omitempty"`
	// KnownBug is written by whoever has traced the finding to Karpenter's source.
	KnownBug *KnownBug `json:"knownBug,omitempty"`
}

// Settings are what Karpenter runs with.
func (h Header) Settings() provider.Settings {
	return provider.Settings{FeatureGates: h.FeatureGates, Flags: h.Flags, Repairs: h.Repairs, TimeZone: h.TimeZone}
}

// KnownBug is a bug in Karpenter that is not fixed.
type KnownBug struct {
	// Problem says what a user sees go wrong, and Cause names the place in Karpenter's source.
	Problem string `json:"problem"`
	Cause   string `json:"cause,omitempty"`
	// Report is the address of its report, if there is one.
	Report string `json:"report,omitempty"`
	// Needs are the fields without any one of which the bug does not show, written as for Case.Has.
	Needs []string `json:"needs"`
	// AlsoShowsAs are other signatures that the bug has in other cases, or their beginnings.
	AlsoShowsAs []string `json:"alsoShowsAs,omitempty"`
}

// Cloud is what is sold to a user's NodePools, in place of the fake cloud's own instance types.
type Cloud struct {
	Zones []string `json:"zones"`
	// PriceList is a pricelist.List.
	PriceList json.RawMessage `json:"priceList"`
}

// Step does one thing.
type Step struct {
	// At counts from the creation of the workloads.
	At time.Duration
	// Apply is created or, if it exists, is a merge patch of it.
	Apply, Delete Object
	// Downtime is how long Karpenter stays down, in a step that has neither.
	Downtime time.Duration
}

// Object is what the step applies or deletes, or nil.
func (s Step) Object() Object { return cmp.Or(s.Apply, s.Delete) }

// Clone shares nothing that an edit of the case could change.
func (c Case) Clone() Case {
	c.FeatureGates, c.Flags = maps.Clone(c.FeatureGates), maps.Clone(c.Flags)
	c.Objects = lo.Map(c.Objects, func(o Object, _ int) Object { return o.DeepCopy() })
	c.Steps = lo.Map(c.Steps, func(s Step, _ int) Step {
		s.Apply, s.Delete = s.Apply.DeepCopy(), s.Delete.DeepCopy()
		return s
	})
	return c
}

// ID is the same for all versions of an object.
func ID(o Object) string { return o.GetKind() + "/" + o.GetNamespace() + "/" + o.GetName() }

// Named returns as much of an object as names it.
func Named(o Object) Object {
	named := &unstructured.Unstructured{}
	named.SetGroupVersionKind(o.GroupVersionKind())
	named.SetNamespace(o.GetNamespace())
	named.SetName(o.GetName())
	return named
}

// Drop takes an object out of the case, with every step that names it.
func (c *Case) Drop(o Object) {
	same := func(other Object) bool { return other != nil && ID(other) == ID(o) }
	c.Objects = lo.Reject(c.Objects, func(other Object, _ int) bool { return same(other) })
	c.Steps = lo.Reject(c.Steps, func(s Step, _ int) bool { return same(s.Object()) })
}

// Creates reports whether step i is the first to name its object, and so creates it.
func (c Case) Creates(i int) bool {
	o := c.Steps[i].Apply
	if o == nil || o.GetName() == Oldest || o.GetName() == Newest {
		return false
	}
	return !slices.ContainsFunc(Case{Objects: c.Objects, Steps: c.Steps[:i]}.Applied(), func(other Object) bool { return ID(other) == ID(o) })
}

// Applied returns the objects, and then whatever the steps apply.
func (c Case) Applied() []Object {
	return slices.Concat(c.Objects, lo.Compact(lo.Map(c.Steps, func(s Step, _ int) Object { return s.Apply })))
}

// RunsPods reports whether an object makes pods, or makes Karpenter act as if there were some.
func RunsPods(o Object) bool {
	return slices.Contains([]string{"Deployment", "StatefulSet", "ReplicaSet", "Job", "CronJob", "Pod", "CapacityBuffer"}, o.GetKind())
}
