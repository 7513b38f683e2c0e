// Package providerfile reads the file in which a team describes its cloud. docs/providers.md explains each field.
package providerfile

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// Version is that of the format. It changes only if a field changes its meaning.
const Version = 1

// File is a provider file. Only its Version is required, and the zero value is a provider that declares nothing.
type File struct {
	Version int    `json:"version"`
	Name    string `json:"name,omitempty"`

	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`

	NodeClass Source `json:"nodeClass,omitzero"`
	NodePool  Source `json:"nodePool,omitzero"`

	// RepairCondition and RebootCondition choose, among Repairs, those that most specs provoke.
	RepairCondition Condition `json:"repairCondition,omitzero"`
	RebootCondition Condition `json:"rebootCondition,omitzero"`
	Repairs         []Repair  `json:"repairs,omitempty"`

	Timeouts      Timeouts              `json:"timeouts,omitzero"`
	Sizes         Sizes                 `json:"sizes,omitzero"`
	Zones         []string              `json:"zones,omitempty"`
	Capabilities  []provider.Capability `json:"capabilities,omitempty"`
	Details       Details               `json:"details,omitzero"`
	WorkloadImage string                `json:"workloadImage,omitempty"`
	Controller    Controller            `json:"controller,omitzero"`

	// document is the file before its variables were filled in.
	document manifest.Document
}

// Timeouts are provider.Timeouts as text, such as 90s.
type Timeouts struct {
	Provision metav1.Duration `json:"provision,omitzero"`
	Terminate metav1.Duration `json:"terminate,omitzero"`
	React     metav1.Duration `json:"react,omitzero"`
	CleanUp   metav1.Duration `json:"cleanUp,omitzero"`
}

// Sizes are provider.Sizes.
type Sizes struct {
	Small  string `json:"small,omitempty"`
	Medium string `json:"medium,omitempty"`
	Large  string `json:"large,omitempty"`
}

// Details are those of provider.Details that need no code.
type Details struct {
	ExtendedResource corev1.ResourceName `json:"extendedResource,omitempty"`
	Label            Label               `json:"label,omitzero"`
	ZoneAlias        string              `json:"zoneAlias,omitempty"`
	ZoneAliases      []string            `json:"zoneAliases,omitempty"`
	CSIDriver        string              `json:"csiDriver,omitempty"`
	VolumeLimit      int                 `json:"volumeLimit,omitempty"`
	// DriftPatch is a JSON merge patch after which a NodeClass's nodes are drifted.
	DriftPatch map[string]json.RawMessage `json:"driftPatch,omitempty"`
}

// Label is provider.Label.
type Label struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Controller says where Karpenter runs on an existing cluster, or how to run it on the embedded one.
type Controller struct {
	Namespace  string `json:"namespace,omitempty"`
	Deployment string `json:"deployment,omitempty"`
	// KarpenterRelease, FeatureGates and Flags declare what its Deployment does not tell.
	KarpenterRelease string            `json:"karpenterRelease,omitempty"`
	FeatureGates     map[string]bool   `json:"featureGates,omitempty"`
	Flags            map[string]string `json:"flags,omitempty"`

	// Package is its main package, as go build takes it in Dir, or in Module, which is path@version.
	Package string `json:"package,omitempty"`
	Dir     string `json:"dir,omitempty"`
	Module  string `json:"module,omitempty"`
	// CRDs are files or directories. With a Module they stay relative, to its root.
	CRDs []string          `json:"crds,omitempty"`
	Args []string          `json:"args,omitempty"`
	Env  map[string]string `json:"env,omitempty"`
}

// Source is the path of a manifest, or the manifest itself.
type Source struct {
	Path   string
	inline bool
}

func (s *Source) UnmarshalJSON(text []byte) error {
	if s.inline = text[0] == '{'; !s.inline && json.Unmarshal(text, &s.Path) != nil {
		return errors.New("give the path of a file, or the manifest itself")
	}
	return nil
}

func (s Source) MarshalJSON() ([]byte, error) { return json.Marshal(s.Path) }

// Load reads and checks a provider file, but not the manifests that it names. Its paths become absolute.
func Load(path string) (File, error) {
	documents, err := manifest.Load(path)
	if err != nil {
		return File{}, err
	}
	d, err := documents[0].Strict(os.LookupEnv)
	if err != nil {
		return File{}, err
	}
	version, _ := d.Object["version"].(int64)
	switch {
	case d.IsManifest():
		return File{}, d.Errorf([]string{"kind"}, "%s is the wrong kind: this is a manifest, and a provider file begins with version: %d", d.GetKind(), Version)
	case len(documents) > 1:
		return File{}, documents[1].Errorf(nil, "a provider file has one document; put manifests under nodeClass and nodePool")
	case version > Version:
		return File{}, d.Errorf([]string{"version"}, "the file has version %d, and this Sawhorse reads %d; use a newer Sawhorse", version, Version)
	case version != Version:
		return File{}, d.Errorf([]string{"version"}, "a provider file must say version: %d", Version)
	}
	f := File{document: documents[0]}
	if err := d.Decode(&f); err != nil {
		return File{}, err
	}
	if err := f.check(d); err != nil {
		return File{}, err
	}
	return f, f.anchorPaths(filepath.Dir(path))
}

func (f *File) anchorPaths(dir string) (err error) {
	paths := []*string{&f.Kubeconfig, &f.NodeClass.Path, &f.NodePool.Path}
	if c := &f.Controller; c.Package != "" && c.Module == "" {
		c.Dir = filepath.Clean(c.Dir) // unset is "."
		paths = append(paths, &c.Dir)
		for i := range c.CRDs {
			paths = append(paths, &c.CRDs[i])
		}
	}
	for _, path := range paths {
		switch {
		case *path == "" || filepath.IsAbs(*path):
		case strings.HasPrefix(*path, "~/"):
			var home string
			home, err = os.UserHomeDir()
			*path = home + (*path)[1:]
		default:
			*path, err = filepath.Abs(filepath.Join(dir, *path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
