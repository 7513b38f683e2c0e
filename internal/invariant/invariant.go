// Package invariant holds the rules that are judged on the history of every spec, whatever the spec itself asserts.
package invariant

import "github.com/karpenter-sawhorse/sawhorse/framework/history"

// Invariant is a promise that Karpenter keeps at all times.
type Invariant struct {
	// Name is how a spec that breaks it on purpose refers to it.
	Name        string
	Description string

	judge func(Evidence) Verdict
}

// Evidence is what invariants are judged on. The history has ended.
type Evidence struct {
	History *history.History
}

// Verdict is the judgement of one invariant. With neither field set, it held.
type Verdict struct {
	// Violations each say what happened and when.
	Violations []string
	// NotJudged says what the provider could not tell.
	NotJudged string
}

// Judge judges the invariant.
func (i Invariant) Judge(evidence Evidence) Verdict { return i.judge(evidence) }

// All returns every invariant.
func All() []Invariant { return nil }
