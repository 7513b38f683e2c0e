// Package scenario reads scenario files, and plays their timed steps on a cluster.
package scenario

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

//go:embed builtin
var builtin embed.FS

// Names are those of the built-in scenarios.
func Names() []string {
	return lo.Map(lo.Must(builtin.ReadDir("builtin")), func(file fs.DirEntry, _ int) string { return strings.TrimSuffix(file.Name(), ".yaml") })
}

// Text returns the file of a built-in scenario.
func Text(name string) ([]byte, error) {
	text, err := builtin.ReadFile("builtin/" + name + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("there is no scenario %q; the built-in ones are %s", name, strings.Join(Names(), ", "))
	}
	return text, nil
}

// Scenario is a list of timed steps.
type Scenario struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Steps           []step            `json:"steps"`
}

// step does its action, or one of several, and again at intervals if Every is set.
type step struct {
	At     metav1.Duration  `json:"at"`
	Every  *metav1.Duration `json:"every"`
	OneOf  []action         `json:"oneOf"`
	action `json:",inline"`
}

type action struct {
	Apply             *runtime.RawExtension `json:"apply"`
	Delete            *runtime.RawExtension `json:"delete"`
	RestartController *metav1.Duration      `json:"restartController"`
	// manifests and deletions are those of Apply and Delete, from the document, which knows their lines.
	manifests, deletions []manifest.Document
}

// Load reads a built-in scenario, or else a file.
func Load(nameOrPath string) (Scenario, error) {
	text, unknown := Text(nameOrPath)
	documents, err := manifest.Read(nameOrPath, bytes.NewReader(text))
	if unknown != nil {
		if documents, err = manifest.Load(nameOrPath); errors.Is(err, os.ErrNotExist) {
			return Scenario{}, fmt.Errorf("%w, and no file has that name", unknown)
		}
	}
	if err != nil {
		return Scenario{}, err
	}
	d := documents[0]
	if d.GetKind() != "Scenario" || d.GetAPIVersion() != fault.GroupVersion.String() {
		return Scenario{}, d.Errorf([]string{"kind"}, "a scenario begins with apiVersion: %s and kind: Scenario; "+
			"`sawhorse rehearse --print-scenario zone-outage` shows one", fault.GroupVersion)
	}
	if len(documents) > 1 {
		return Scenario{}, documents[1].Errorf(nil, "a scenario is one document; put manifests under the apply of a step")
	}
	var s Scenario
	expanded, _ := d.Expand(os.LookupEnv) // each manifest answers for its own variables
	if err := expanded.Decode(&s); err != nil {
		return Scenario{}, err
	}
	parts := d.Each("steps")
	if len(parts) != len(s.Steps) {
		return Scenario{}, d.Errorf([]string{"steps"}, "has an empty item; remove it")
	}
	for i, part := range parts {
		err = cmp.Or(err, s.Steps[i].read(part))
	}
	return s, err
}

// read checks a step, and leaves what it may do in OneOf.
func (s *step) read(d manifest.Document) (err error) {
	choices := d.Each("oneOf")
	switch {
	case s.At.Duration < 0:
		return d.Errorf([]string{"at"}, "cannot be negative; it counts from the start of the scenario")
	case s.Every != nil && s.Every.Duration < 10*time.Second:
		return d.Errorf([]string{"every"}, "must be 10s or more")
	case len(choices) != len(s.OneOf):
		return d.Errorf([]string{"oneOf"}, "has an empty item; remove it")
	case len(choices) == 0:
		s.OneOf, choices = []action{s.action}, []manifest.Document{d}
	case s.Apply != nil || s.Delete != nil || s.RestartController != nil:
		return d.Errorf([]string{"oneOf"}, "cannot go with apply, delete or restartController; make two steps")
	}
	for i, choice := range choices {
		err = cmp.Or(err, s.OneOf[i].read(choice))
	}
	return err
}

func (a *action) read(d manifest.Document) error {
	a.manifests, a.deletions = d.Each("apply"), d.Each("delete")
	if wrong, found := lo.Find(a.deletions, func(m manifest.Document) bool { return !m.IsManifest() || m.GetName() == "" }); found {
		return wrong.Errorf(nil, "delete names objects as their manifests do, each by apiVersion, kind and metadata.name")
	}
	switch wrong, found := lo.Find(a.manifests, func(m manifest.Document) bool { return !m.IsManifest() }); {
	case found:
		return wrong.Errorf(nil, "apply takes manifests, each with an apiVersion and a kind")
	case len(a.manifests)+len(a.deletions) == 0 && a.RestartController == nil:
		return d.Errorf(nil, "the step does nothing; give it apply, delete, restartController or oneOf")
	case lo.FromPtr(a.RestartController).Duration < 0:
		return d.Errorf([]string{"restartController"}, "cannot be negative; it is how long Karpenter stays down")
	}
	return nil
}
