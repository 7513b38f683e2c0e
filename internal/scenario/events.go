package scenario

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// mostEvents keeps a slip of the finger from filling the memory.
const mostEvents = 20_000

// Event is one thing to do.
type Event struct {
	At time.Duration
	// Faults are as the file has them, for Aim. Manifests are the others, with their variables filled in.
	Faults, Manifests []manifest.Document
	// Kill ends the controller, and Start starts it.
	Kill, Start bool
}

// Events returns, in order, what happens in a rehearsal of that length. It depends on nothing but its arguments.
func (s Scenario) Events(length time.Duration, seed int64, notes *report.Notes) ([]Event, error) {
	var events []Event
	for i, step := range s.steps {
		if step.at >= length {
			notes.Warnings.Add("Step %d of the scenario is at %s, and so is not reached; give a longer --for", i+1, report.Span(step.at.Seconds()))
		}
		// Choices are dealt like cards, so that each comes up before any comes up again.
		var deck []int
		dealer := random(seed, i)
		for at := step.at; at < length; at += cmp.Or(min(step.every, length), length) {
			if len(deck) == 0 {
				deck = dealer.Perm(len(step.actions))
			}
			events, deck = append(events, step.actions[deck[0]].events(at, length)...), deck[1:]
			if len(events) > mostEvents {
				return nil, fmt.Errorf("the scenario would take over %d steps; give a shorter --for, or a longer every", mostEvents)
			}
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	return events, nil
}

func (a action) events(at, length time.Duration) []Event {
	event := Event{At: at, Kill: a.downtime != nil}
	for _, d := range a.manifests {
		if d.GetKind() == "Fault" {
			event.Faults = append(event.Faults, d)
		} else {
			fresh, _ := d.Expand(os.LookupEnv) // what is unset may be in a field that is not used
			event.Manifests = append(event.Manifests, fresh)
		}
	}
	if !event.Kill {
		return []Event{event}
	}
	return []Event{event, {At: at + min(a.downtime.Duration, length-at), Start: true}}
}

func random(seed int64, stream int) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(seed), uint64(stream))) //nolint:gosec // must be repeatable
}

// Aim returns the Faults of each event, with their zones, seeds and names that are not taken.
func Aim(events []Event, seed int64, zones []string, mainZone string) ([][]manifest.Document, error) {
	dice, taken := random(seed, -1), map[string]bool{}
	aimed := make([][]manifest.Document, len(events))
	for i, event := range events {
		variables := map[string]string{"MAIN_ZONE": mainZone, "ANY_ZONE": zones[dice.IntN(len(zones))]}
		for _, given := range event.Faults {
			d, err := given.Strict(func(name string) (string, bool) {
				if value, ours := variables[name]; ours {
					return value, true
				}
				return os.LookupEnv(name)
			})
			var typed fault.Fault
			if err == nil {
				err = d.Decode(&typed)
			}
			if err != nil {
				return nil, err
			}
			if typed.Spec.Type.Layer() == "" {
				return nil, d.Errorf([]string{"spec", "type"}, "%q is no type of fault; the types are %s", typed.Spec.Type,
					strings.Join(lo.Map(fault.Types(), func(info fault.TypeInfo, _ int) string { return string(info.Type) }), ", "))
			}
			if d.Part("spec").Object["seed"] == nil {
				lo.Must0(unstructured.SetNestedField(d.Object, dice.Int64N(1_000_000_000), "spec", "seed"))
			}
			stem := cmp.Or(typed.Name, lo.KebabCase(string(typed.Spec.Type)))
			name := stem
			for n := 2; taken[name]; n++ {
				name = fmt.Sprint(stem, "-", n)
			}
			d.Object["metadata"], taken[name] = map[string]any{"name": name}, true
			aimed[i] = append(aimed[i], d)
		}
	}
	return aimed, nil
}
