package report

import (
	"fmt"
	"slices"
	"time"
)

// Rehearsal is the answer of sawhorse rehearse. Its times are in seconds of cluster time since Start.
type Rehearsal struct {
	Scenario string `json:"scenario"`
	// Start is when the scenario began, and Seconds how long it was to last.
	Start   time.Time `json:"start"`
	Seconds float64   `json:"seconds"`
	// Command injects the same faults again.
	Command  string    `json:"command"`
	Settings []Setting `json:"settings"`
	Notes
	// Outcome is missing if the rehearsal ended before its scenario began.
	*Outcome
	// Failures say why the rehearsal failed.
	Failures []string `json:"failures,omitempty"`
}

// Setting is something that shapes the answer, whether it was given or is a default.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Notes say where a rehearsal departs from the user's files, and what in them is hardly meant.
type Notes struct {
	Substituted Lines `json:"substituted,omitempty"`
	Ignored     Lines `json:"ignored,omitempty"`
	Warnings    Lines `json:"warnings,omitempty"`
}

// Lines are sentences, none of them twice.
type Lines []string

// Add appends a sentence unless it is there.
func (l *Lines) Add(format string, values ...any) {
	if line := OneLine(fmt.Sprintf(format, values...)); !slices.Contains(*l, line) {
		*l = append(*l, line)
	}
}

// Outcome is what happened from the start of a scenario.
type Outcome struct {
	// Headline says in a sentence what a user must act on.
	Headline string `json:"headline,omitempty"`
	// Unfinished is set if the rehearsal was cut short. Converged is then false, and means nothing.
	Unfinished bool `json:"unfinished,omitempty"`
	// EndedAt includes the wait for the cluster to converge.
	EndedAt   float64    `json:"endedAt"`
	Converged bool       `json:"converged"`
	Workloads []Workload `json:"workloads"`
	Outages   []Outage   `json:"outages,omitempty"`
	Steps     []Step     `json:"steps"`
	Nodes     Nodes      `json:"nodes"`
	// PodsEvicted went through the eviction API, and PodsLost were removed for their node's sake without it.
	PodsEvicted int `json:"podsEvicted"`
	PodsLost    int `json:"podsLost"`
	// Cost is missing if the instance types are generic.
	Cost  *Cost   `json:"cost,omitempty"`
	Stuck []Stuck `json:"stuck"`
	// Invariants has each one that was judged, with its violations.
	Invariants map[string][]string `json:"invariants"`
}

// Workload is how one set of pods fared.
type Workload struct {
	// Name is its kind, namespace and name, as in "Deployment default/web".
	Name string `json:"name"`
	// LowestAvailability is a percentage, that of Lowest. Both are missing if it never wanted a pod.
	LowestAvailability *float64 `json:"lowestAvailability,omitempty"`
	Lowest             *Level   `json:"lowest,omitempty"`
	// RecoverySeconds is its longest time with fewer Ready pods than it wanted. Recovered is whether the last ended.
	RecoverySeconds float64 `json:"recoverySeconds"`
	Recovered       bool    `json:"recovered"`
	PodsEvicted     int     `json:"podsEvicted"`
	PodsLost        int     `json:"podsLost"`
	Levels          []Level `json:"levels"`
}

// Level is how many pods or nodes were Ready from a time on, of how many that were wanted or running.
type Level struct {
	At    float64 `json:"at"`
	Ready int     `json:"ready"`
	Of    int     `json:"of"`
}

// Step is something that the scenario did.
type Step struct {
	At     float64 `json:"at"`
	Name   string  `json:"name"`
	Effect string  `json:"effect,omitempty"`
	// Fault is the type of a Fault, and Missed is set if that hit nothing.
	Fault  string `json:"fault,omitempty"`
	Missed bool   `json:"missed,omitempty"`
	// Edit is set if it applied other manifests.
	Edit bool `json:"edit,omitempty"`
}

// Nodes is what became of the fleet.
type Nodes struct {
	AtStart int `json:"atStart"`
	Peak    int `json:"peak"`
	AtEnd   int `json:"atEnd"`
	// Approximate is set if the instance types are generic.
	Approximate bool `json:"approximate,omitempty"`
	// Types counts the nodes at the start by instance type.
	Types    map[string]int `json:"types"`
	Replaced []Replaced     `json:"replaced"`
	// Leaving counts the nodes that were deleted, and were still draining at the end.
	Leaving int `json:"leaving,omitempty"`
	// FailedLaunches counts the NodeClaims that were given up before they initialized.
	FailedLaunches int     `json:"failedLaunches"`
	Levels         []Level `json:"levels"`
}

// Replaced is a node that has left, whether or not another took its place.
type Replaced struct {
	At       float64 `json:"at"`
	Name     string  `json:"name"`
	NodePool string  `json:"nodePool"`
	Reason   string  `json:"reason"`
	Detail   string  `json:"detail,omitempty"`
}

// Cost is that of the instances for the length of the scenario, in the currency of their prices.
type Cost struct {
	Total          float64 `json:"total"`
	PerHourAtStart float64 `json:"perHourAtStart"`
	PerHourAtEnd   float64 `json:"perHourAtEnd"`
	// Prices says where they come from.
	Prices string `json:"prices"`
}

// Stuck is something that made no progress for a time.
type Stuck struct {
	At      float64 `json:"at"`
	Seconds float64 `json:"seconds"`
	// AtEnd is set if it was still stuck when the rehearsal ended.
	AtEnd   bool   `json:"atEnd,omitempty"`
	Subject string `json:"subject"`
	// Cause is a word or two, such as "budget", and Reason a sentence.
	Cause  string `json:"cause"`
	Reason string `json:"reason"`
}
