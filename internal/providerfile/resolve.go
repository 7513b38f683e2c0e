package providerfile

import (
	"cmp"
	"encoding/json"
	"errors"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// Resolved is a provider file with its manifests. It can be handed on as JSON, but may hold secrets.
type Resolved struct {
	File
	Class *unstructured.Unstructured `json:"class"`
	// Pool may be nil.
	Pool *karpv1.NodePool `json:"pool,omitempty"`
}

// Resolve reads the NodeClass and the NodePool. If no NodePool is named, one beside the NodeClass is taken.
func (f File) Resolve() (Resolved, error) {
	if f.NodeClass == (Source{}) {
		return Resolved{}, errors.New("name the NodeClass that the specs are to copy: --default-nodeclass FILE, or nodeClass in the provider file")
	}
	classes, err := f.templates(f.NodeClass, "nodeClass")
	if err != nil {
		return Resolved{}, err
	}
	r, pools := Resolved{File: f}, classes
	if f.NodePool != (Source{}) && (f.NodePool.inline || f.NodePool != f.NodeClass) { // a pipe can be read only once
		if pools, err = f.templates(f.NodePool, "nodePool"); err != nil {
			return Resolved{}, err
		}
	}
	if f.NodePool != (Source{}) || len(pools.Pools) > 0 {
		if r.Pool, err = pools.NodePool(); err != nil {
			return Resolved{}, err
		}
	}
	if r.Class, err = classes.NodeClass(r.Pool); err != nil {
		return Resolved{}, err
	}
	return r, nil
}

func (f File) templates(source Source, key string) (manifest.Templates, error) {
	if source.inline {
		return manifest.TemplatesOf(f.document.Part(key))
	}
	return manifest.LoadTemplates(source.Path)
}

// Provider describes the cloud to the specs, as far as a file can.
func (r Resolved) Provider() provider.Provider {
	t, d := r.Timeouts, r.Details
	p := provider.Provider{
		Name:          cmp.Or(r.Name, "of "+r.Class.GetKind()),
		NodeClass:     func() (*unstructured.Unstructured, error) { return r.Class.DeepCopy(), nil },
		NodePool:      r.Pool,
		Sizes:         provider.Sizes(r.Sizes),
		Zones:         r.Zones,
		Repairs:       r.Policies(),
		Timeouts:      provider.Timeouts{Provision: t.Provision.Duration, Terminate: t.Terminate.Duration, React: t.React.Duration, CleanUp: t.CleanUp.Duration},
		Supports:      r.Capabilities,
		WorkloadImage: r.WorkloadImage,
		Details: provider.Details{
			ExtendedResource: d.ExtendedResource, Label: provider.Label(d.Label), ZoneAlias: d.ZoneAlias, ZoneAliases: d.ZoneAliases,
			CSIDriver: d.CSIDriver, VolumeLimit: d.VolumeLimit,
		},
	}
	if len(d.DriftPatch) > 0 {
		p.Details.DriftNodeClass = func(class *unstructured.Unstructured) {
			lo.Must0(class.UnmarshalJSON(lo.Must(jsonpatch.MergePatch(lo.Must(class.MarshalJSON()), lo.Must(json.Marshal(d.DriftPatch))))))
		}
	}
	return p
}
