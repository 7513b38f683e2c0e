// Package installation reads how the user runs Karpenter, from its Deployment or from the values of its Helm chart.
package installation

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// The flags whose value is a list of feature gates.
const (
	gatesFlag    = "feature-gates"
	awsGatesFlag = "aws-feature-gates"
)

// flags are those of Karpenter and its providers that can change a rehearsal. No other is read, since it may be secret.
var flags = []string{
	gatesFlag, "preference-policy", "min-values-policy", "batch-idle-duration", "batch-max-duration", "legacy-node-repair",
	"ignore-dra-requests", "scheduler-config",
	awsGatesFlag, "interruption-queue", "vm-memory-overhead-percent", "reserved-enis",
}

// Installation holds the settings that the files state.
type Installation struct {
	// Flags are by their names, without dashes. Gates has the feature gates of Karpenter and of its provider.
	Flags, Gates map[string]Setting
	// Release is the tag of the controller's image, if the files tell.
	Release string
	// Places are those of the documents that were read.
	Places []string
}

// Setting is a value as it is written, which may be invalid, and the place where.
type Setting struct{ Value, Place string }

// Read finds Karpenter among documents. Where two differ the later counts, as with Helm's files of values.
func Read(documents []manifest.Document, notes *report.Notes) Installation {
	all := Installation{Flags: map[string]Setting{}, Gates: map[string]Setting{}}
	for _, d := range documents {
		r := reader{documents: documents, place: d.Place(), notes: notes, flags: map[string]string{}, gates: map[string]string{}}
		if !r.readDeployment(d) && !r.readHelm(d) {
			continue
		}
		all.Places = append(all.Places, r.place)
		if r.release != "" {
			all.Release = r.release
		}
		r.override(all.Flags, r.flags)
		r.override(all.Gates, r.gates)
	}
	return all
}

// Changes names the settings that it states otherwise than an earlier installation does.
func (i Installation) Changes(earlier Installation) []string {
	before := lo.Assign(earlier.Flags, earlier.Gates)
	changed := lo.PickBy(lo.Assign(i.Flags, i.Gates), func(name string, s Setting) bool { return s.Value != before[name].Value })
	return slices.Sorted(maps.Keys(changed))
}

// reader collects the settings of one document.
type reader struct {
	documents    []manifest.Document
	place        string
	notes        *report.Notes
	flags, gates map[string]string
	release      string
}

// set takes a flag by any of its spellings: as a flag, a variable or a key of the chart's settings.
func (r *reader) set(name, value string) {
	switch flag := flagNamed(name); flag {
	case "":
	case gatesFlag, awsGatesFlag:
		for gate := range strings.SplitSeq(value, ",") {
			if gate, on, _ := strings.Cut(gate, "="); strings.TrimSpace(gate) != "" {
				r.setGate(strings.TrimSpace(gate), strings.TrimSpace(on))
			}
		}
	default:
		r.flags[flag] = value
	}
}

func (r *reader) setGate(name, value string) {
	if name != "" {
		r.gates[strings.ToUpper(name[:1])+name[1:]] = value
	}
}

var separators = strings.NewReplacer("-", "", "_", "")

func flagNamed(name string) string {
	for _, flag := range flags {
		if strings.EqualFold(separators.Replace(flag), separators.Replace(name)) {
			return flag
		}
	}
	return ""
}

func (r *reader) override(settings map[string]Setting, values map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if before, stated := settings[name]; stated && before.Value != values[name] {
			r.notes.Warnings.Add("Karpenter's %s is %q in %s and %q in %s; the second counts", name, before.Value, before.Place, values[name], r.place)
		}
		settings[name] = Setting{values[name], r.place}
	}
}

func (r *reader) warnOfMissing(source string) {
	r.notes.Warnings.Add("Karpenter (%s) also takes settings from %s, which cannot be followed; check those that are printed here, "+
		"and give any others as flags", r.place, source)
}
