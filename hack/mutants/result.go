package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// The verdicts on a mutant.
const (
	caught     = "caught"
	survived   = "survived"
	notReached = "not reached"
	setAside   = "set aside"
	// notTried is for a patch that names no spec, when there is no coverage by which to choose some.
	notTried = "not tried"
)

// result is what became of a mutant.
type result struct {
	Name    string `json:"name"`
	Wrong   string `json:"wrong"`
	Verdict string `json:"verdict"`
	// Spec caught it, or is the signature of a search's finding. Reason is that failure, or why there was none.
	Spec   string `json:"spec,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Passed is how many specs passed with it, of those that reach it or that it names.
	Passed int `json:"passed"`
	Of     int `json:"of"`
	// FailAnyway are the specs that failed with and without it.
	FailAnyway []string `json:"failAnyway,omitempty"`
}

func (r result) String() string {
	text := fmt.Sprintf("%s (%s): %s", r.Name, r.Wrong, r.Verdict)
	switch {
	case r.Verdict == caught: // with the failure, so that one can tell whether the mutant is its cause
		text += fmt.Sprintf("\n    %s: %s", r.Spec, r.Reason)
	case r.Verdict == survived && r.Reason == "":
		text += fmt.Sprintf(" %d of %s", r.Passed, report.Count(r.Of, "spec"))
	case r.Reason != "":
		text += ", since " + r.Reason
	}
	if len(r.FailAnyway) > 0 {
		text += "\n    These fail without it too, and do not count: " + strings.Join(r.FailAnyway, ", ")
	}
	return text
}

// progress is what has been found so far.
type progress struct {
	// Inputs is a digest of all that the findings depend on.
	Inputs string `json:"inputs"`
	// Passed tells, for each spec that has run without a mutant, whether it passed.
	Passed  map[string]bool   `json:"passed"`
	Results map[string]result `json:"results"`
}

func newProgress(inputs string) progress {
	return progress{Inputs: inputs, Passed: map[string]bool{}, Results: map[string]result{}}
}

// readProgress returns what a file has for these inputs, which may be nothing.
func readProgress(file, inputs string) (progress, error) {
	stored := newProgress(inputs)
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return stored, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err != nil {
		return stored, fmt.Errorf("reading %s: %w; remove it to begin anew", file, err)
	}
	if stored.Inputs != inputs {
		if len(stored.Results) == 0 {
			return newProgress(inputs), nil
		}
		fmt.Printf("The specs or their choice have changed, so the work begins anew. The earlier results go to %s.old.\n", file)
		return newProgress(inputs), os.Rename(file, file+".old")
	}
	return stored, nil
}

// save replaces the file in one step, so that a run that is killed loses only the mutant that it was trying.
func (p progress) save(file string) error {
	if err := os.WriteFile(file+".draft", lo.Must(json.MarshalIndent(p, "", "  ")), 0o644); err != nil {
		return err
	}
	return os.Rename(file+".draft", file)
}

// summary lists what was not caught, and counts each verdict.
func summary(results []result) string {
	var text strings.Builder
	var counts []string
	by := lo.GroupBy(results, func(r result) string { return r.Verdict })
	for _, verdict := range []string{caught, survived, notReached, setAside, notTried} {
		if len(by[verdict]) > 0 || verdict == caught || verdict == survived {
			counts = append(counts, fmt.Sprintf("%d %s", len(by[verdict]), verdict))
		}
		if verdict != caught {
			for _, r := range by[verdict] {
				fmt.Fprintln(&text, r)
			}
		}
	}
	return text.String() + strings.Join(counts, ", ") + "."
}

// estimate gives the share that was caught, of the mutants that were not set aside.
func estimate(results []result) string {
	hits := lo.CountBy(results, func(r result) bool { return r.Verdict == caught })
	n := lo.CountBy(results, func(r result) bool { return r.Verdict != setAside })
	if n == 0 {
		return "No mutant counts, so there is no estimate."
	}
	low, high := wilson(float64(hits), float64(n))
	return fmt.Sprintf("%d of %d is %.0f%% (95%% Wilson interval: %.0f%% to %.0f%%).", hits, n, 100*float64(hits)/float64(n), 100*low, 100*high)
}

func wilson(hits, n float64) (low, high float64) {
	const z = 1.96
	centre, half := hits+z*z/2, z*math.Sqrt(hits*(n-hits)/n+z*z/4)
	return max(0, centre-half) / (n + z*z), (centre + half) / (n + z*z)
}
