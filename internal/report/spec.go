package report

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// State is how a spec ended.
type State string

// The states of a spec.
const (
	Passed   State = "passed"
	Failed   State = "failed"
	Skipped  State = "skipped"
	KnownBug State = "known-bug"
	// NotProved is only ever a Verdict, since version 1 of the report has four states.
	NotProved State = "not-proved"
)

// Spec is the result of one spec.
type Spec struct {
	ID      string `json:"id"`
	Variant string `json:"variant"`
	Suite   string `json:"suite"`
	Name    string `json:"name"`
	State   State  `json:"state"`
	// Reason says why it did not pass: the failed assertion, the missing capability or the bug.
	Reason         string  `json:"reason"`
	WallSeconds    float64 `json:"wallSeconds"`
	ClusterSeconds float64 `json:"clusterSeconds"`

	// Repetition counts from 1 in a run that repeats its specs.
	Repetition int `json:"repetition,omitempty"`
	// KindNodeImage is set in a report that merges runs on several images.
	KindNodeImage string `json:"kindNodeImage,omitempty"`
	// Started is in cluster time.
	Started time.Time `json:"started,omitzero"`
	// Dir holds its history and logs. It is relative to the artifacts directory, with slashes.
	Dir     string   `json:"dir,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
	// BugReport is the address of a known bug's report. SeemsFixed is set when the spec of a known bug passed.
	BugReport  string `json:"bugReport,omitempty"`
	SeemsFixed bool   `json:"seemsFixed,omitempty"`
	// Bug describes the known bug that the spec shows, or the race that struck it.
	Bug *Bug `json:"bug,omitempty"`
	// NotProved is set, with the state KnownBug, when a race ended the spec before it had made its assertions.
	NotProved bool `json:"notProved,omitempty"`
	// NotJudged gives the reason for each invariant that was not judged.
	NotJudged map[string]string `json:"notJudged,omitempty"`
	// Notes are measurements and warnings.
	Notes []string `json:"notes,omitempty"`
	KPIs  []KPI    `json:"kpis,omitempty"`
	// LeftOver is set when clean-up failed, so that the cluster is unfit for another spec.
	LeftOver bool `json:"leftOver,omitempty"`
}

// Verdict is the state, with specs that were not proved apart from other known bugs.
func (s Spec) Verdict() State {
	if s.State == KnownBug && s.NotProved {
		return NotProved
	}
	return s.State
}

// Bug is a bug in Karpenter. If Spec.BugReport is empty, nobody is known to have reported it.
type Bug struct {
	// Problem is what goes wrong, and Cause the place in Karpenter's source.
	Problem string `json:"problem,omitempty"`
	Cause   string `json:"cause,omitempty"`
	// FixedIn is the first release without it, once there is one.
	FixedIn string `json:"fixedIn,omitempty"`
}

// Failure is the evidence for a failed assertion.
type Failure struct {
	// Cause tells of the invariants that broke, if any did. The spec's Reason then begins with it.
	Cause string `json:"cause,omitempty"`
	// At is in cluster time.
	At time.Time `json:"at,omitzero"`
	// Step is what the spec was doing, and Location its file and line.
	Step     string `json:"step,omitempty"`
	Location string `json:"location,omitempty"`
	// Evidence is text: the last state of nodes, pods and faults, and Karpenter's latest events.
	Evidence string `json:"evidence,omitempty"`
	// Rerun is the command that runs the spec alone.
	Rerun string `json:"rerun,omitempty"`
}

// KPI is a figure that a spec measured.
type KPI struct {
	Name           string  `json:"name"`
	Value          float64 `json:"value"`
	Unit           string  `json:"unit,omitempty"`
	HigherIsBetter bool    `json:"higherIsBetter,omitempty"`
}

// Amount is the value, to two decimals at most, with its unit.
func (k KPI) Amount() string {
	return strings.TrimSpace(strconv.FormatFloat(math.Round(k.Value*100)/100, 'f', -1, 64) + " " + k.Unit)
}
