// Package scenario reads scenario files, and turns one into what happens when.
package scenario

import (
	"bytes"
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
type Scenario struct{ steps []step }

// step does one of its actions at a time, and again at intervals if every is set.
type step struct {
	at, every time.Duration
	actions   []action
}

type action struct {
	manifests []manifest.Document
	// downtime is set if it restarts the controller.
	downtime *metav1.Duration
}

// The file's format. Manifests are taken from the document, which knows their lines.
type (
	scenarioFields struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Steps           []stepFields      `json:"steps"`
	}
	stepFields struct {
		At           metav1.Duration `json:"at"`
		Every        metav1.Duration `json:"every"`
		OneOf        []actionFields  `json:"oneOf"`
		actionFields `json:",inline"`
	}
	actionFields struct {
		Apply             *runtime.RawExtension `json:"apply"`
		RestartController *metav1.Duration      `json:"restartController"`
	}
)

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
	d, _ := documents[0].Expand(os.LookupEnv) // each manifest answers for its own variables
	if d.GetKind() != "Scenario" || d.GetAPIVersion() != fault.GroupVersion.String() {
		return Scenario{}, d.Errorf([]string{"kind"}, "a scenario begins with apiVersion: %s and kind: Scenario; "+
			"`sawhorse rehearse --print-scenario zone-outage` shows one", fault.GroupVersion)
	}
	if len(documents) > 1 {
		return Scenario{}, documents[1].Errorf(nil, "a scenario is one document; put manifests under the apply of a step")
	}
	var file scenarioFields
	if err := d.Decode(&file); err != nil {
		return Scenario{}, err
	}
	var s Scenario
	for _, part := range d.Each("steps") {
		read, err := readStep(part)
		if err != nil {
			return Scenario{}, err
		}
		s.steps = append(s.steps, read)
	}
	return s, nil
}

func readStep(d manifest.Document) (step, error) {
	var fields stepFields
	if err := d.Decode(&fields); err != nil {
		return step{}, err
	}
	s, choices := step{at: fields.At.Duration, every: fields.Every.Duration}, d.Each("oneOf")
	switch {
	case s.at < 0:
		return s, d.Errorf([]string{"at"}, "cannot be negative; it counts from the start of the scenario")
	case d.Object["every"] != nil && s.every < 10*time.Second:
		return s, d.Errorf([]string{"every"}, "must be 10s or more")
	case len(choices) > 0 && (fields.Apply != nil || fields.RestartController != nil):
		return s, d.Errorf([]string{"oneOf"}, "cannot go with apply or restartController; make two steps")
	}
	for _, choice := range lo.CoalesceSliceOrEmpty(choices, []manifest.Document{d}) {
		read, err := readAction(choice)
		if err != nil {
			return s, err
		}
		s.actions = append(s.actions, read)
	}
	return s, nil
}

func readAction(d manifest.Document) (action, error) {
	var fields stepFields
	if err := d.Decode(&fields); err != nil {
		return action{}, err
	}
	a := action{manifests: d.Each("apply"), downtime: fields.RestartController}
	if wrong, found := lo.Find(a.manifests, func(m manifest.Document) bool { return !m.IsManifest() }); found {
		return a, wrong.Errorf(nil, "apply takes manifests, each with an apiVersion and a kind")
	}
	switch {
	case len(a.manifests) == 0 && a.downtime == nil:
		return a, d.Errorf(nil, "the step does nothing; give it apply, restartController or oneOf")
	case a.downtime != nil && a.downtime.Duration < 0:
		return a, d.Errorf([]string{"restartController"}, "cannot be negative; it is how long Karpenter stays down")
	}
	return a, nil
}
