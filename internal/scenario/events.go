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

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// mostEvents keeps a slip of the finger from filling the memory.
const mostEvents = 20_000

// Event is one thing to do.
type Event struct {
	At time.Duration
	// Name says what the Manifests are.
	Name string
	// Faults are as the file has them, until they are aimed. Manifests are the others, with their variables filled in.
	Faults, Manifests []manifest.Document
	// Deletions name objects as their manifests would.
	Deletions []manifest.Document
	// Kill ends the controller, and Start starts it.
	Kill, Start bool
	// Step counts the scenario's steps from 1. Drawn is set if the event is one of several choices of that step.
	Step  int
	Drawn bool

	// otherwise are the step's choices that have nothing but Faults, for when this one cannot apply.
	otherwise [][]manifest.Document
}

// Events returns, in order, what happens in a rehearsal of that length. It depends on nothing but its arguments.
func (s Scenario) Events(length time.Duration, seed int64, notes *report.Notes) ([]Event, error) {
	var events []Event
	for i, step := range s.Steps {
		if step.At.Duration >= length {
			notes.Warnings.Add("Step %d of the scenario is at %s, and so is not reached; give a longer --for", i+1, report.Span(step.At.Seconds()))
		}
		// Choices are shuffled, so that each comes up before any comes up again.
		var order []int
		shuffler, fallbacks := random(seed, i), step.fallbacks()
		for at := step.At.Duration; at < length; at += cmp.Or(min(lo.FromPtr(step.Every).Duration, length), length) {
			if len(order) == 0 {
				order = shuffler.Perm(len(step.OneOf))
			}
			action := step.OneOf[order[0]]
			event := action.event()
			event.At, event.Step, event.Drawn, event.otherwise = at, i+1, len(step.OneOf) > 1, fallbacks
			if events, order = append(events, event), order[1:]; event.Kill {
				events = append(events, Event{At: at + min(action.RestartController.Duration, length-at), Step: i + 1, Start: true})
			}
			if len(events) > mostEvents {
				return nil, fmt.Errorf("the scenario would take over %d steps; give a shorter --for, or a longer every", mostEvents)
			}
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	return events, nil
}

func (s step) fallbacks() [][]manifest.Document {
	return lo.FilterMap(s.OneOf, func(a action, _ int) ([]manifest.Document, bool) {
		event := a.event()
		return event.Faults, event.onlyFaults()
	})
}

func (e Event) onlyFaults() bool { return !e.Kill && len(e.Manifests)+len(e.Deletions) == 0 }

func (a action) event() Event {
	event := Event{Kill: a.RestartController != nil}
	for _, d := range a.deletions {
		expanded, _ := d.Expand(os.LookupEnv) // an unset variable reads as it does in the name of the object itself
		event.Deletions = append(event.Deletions, expanded)
	}
	for _, d := range a.manifests {
		if d.GetKind() == "Fault" {
			event.Faults = append(event.Faults, d)
		} else {
			fresh, _ := d.Expand(os.LookupEnv) // what is unset may be in a field that is not used
			event.Manifests = append(event.Manifests, fresh)
			event.Name = strings.TrimPrefix(event.Name+", "+fresh.GetKind()+" "+fresh.GetName(), ", ")
		}
	}
	return event
}

func random(seed int64, stream int) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(seed), uint64(stream))) //nolint:gosec // must be repeatable
}
