// Package invariant holds the rules that are judged on the history of every spec, whatever the spec itself asserts.
//
// A rule accuses Karpenter only of what is wrong in every view of the cluster that it may have had. It decides on
// a cache, some time before it writes, and the history's watches are not ordered against each other.
package invariant

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// The names of the invariants.
const (
	NoLeakedInstance   = "no-leaked-instance"
	NodeAfterInstance  = "node-after-instance"
	OneLaunch          = "one-launch"
	WithinBudgets      = "within-budgets"
	RepairOnlyWhenDue  = "repair-only-when-due"
	ProtectionsHold    = "protections-hold"
	WithinLimits       = "within-limits"
	ForeignNodesIntact = "foreign-nodes-intact"
	NoCrash            = "no-crash"
)

// Invariant is a promise that Karpenter keeps at all times.
type Invariant struct {
	// Name is how a spec that breaks it on purpose refers to it.
	Name        string
	Description string

	judge func(*record) Verdict
}

// All returns every invariant. A crash comes first, since it may explain why others broke.
func All() []Invariant {
	return []Invariant{
		{NoCrash, "Karpenter never panics, or restarts unasked.", judgeCrashes},
		{NoLeakedInstance, "No instance outlives its NodeClaim.", judgeLeaks},
		{NodeAfterInstance, "A Node loses its finalizer only after its instance is gone.", judgeFinalizers},
		{OneLaunch, "One run of the controller launches a NodeClaim only once.", judgeLaunches},
		{WithinBudgets, "Voluntary disruption stays within the pool's budgets.", judgeBudgets},
		{RepairOnlyWhenDue, "No node is repaired before its toleration ends, or past the breaker.", judgeRepairs},
		{ProtectionsHold, "Nothing is removed against a PDB or do-not-disrupt before its deadline.", judgeProtections},
		{WithinLimits, "No launch takes a pool beyond its limits.", judgeLimits},
		{ForeignNodesIntact, "Nodes that Karpenter does not own are left alone.", judgeForeignNodes},
	}
}

// Evidence is what invariants are judged on. The history has ended.
type Evidence struct {
	History  *history.History
	Timeouts provider.Timeouts
	// Instances are those that the cloud still had at the end, if HasInstances says that the provider could tell.
	Instances    []provider.Instance
	HasInstances bool
	// Log is what the controller wrote during the history, if HasLog says that it could be read.
	Log    []byte
	HasLog bool
}

// Verdict is the judgement of one invariant. With only its name set, it held.
type Verdict struct {
	Name string
	// Violations each say what happened and when.
	Violations []string
	// NotJudged says what the provider could not tell.
	NotJudged string
}

// Judge judges every invariant.
func Judge(evidence Evidence) []Verdict {
	const most = 10
	r := newRecord(evidence)
	return lo.Map(All(), func(i Invariant, _ int) Verdict {
		verdict := i.judge(r)
		if more := len(verdict.Violations) - most; more > 0 {
			verdict.Violations = append(verdict.Violations[:most], fmt.Sprintf("and %d more", more))
		}
		verdict.Name = i.Name
		return verdict
	})
}

// Broken tells of each invariant that is broken, and that is not among those that were to be broken on purpose.
func Broken(verdicts []Verdict, onPurpose map[string]string) []string {
	return lo.FilterMap(verdicts, func(v Verdict, _ int) (string, bool) {
		return fmt.Sprintf("Invariant %s is broken:\n  %s", v.Name, strings.Join(v.Violations, "\n  ")), len(v.Violations) > 0 && !lo.HasKey(onPurpose, v.Name)
	})
}

// Unbroken names those of the invariants to be broken on purpose that held, or that do not exist.
func Unbroken(verdicts []Verdict, onPurpose map[string]string) []string {
	excused := lo.FilterMap(verdicts, func(v Verdict, _ int) (string, bool) { return v.Name, len(v.Violations) > 0 || v.NotJudged != "" })
	return lo.Without(slices.Sorted(maps.Keys(onPurpose)), excused...)
}

func (v *Verdict) accuse(at time.Time, format string, values ...any) {
	v.Violations = append(v.Violations, clock(at)+" "+fmt.Sprintf(format, values...))
}

func clock(at time.Time) string { return at.UTC().Format(time.TimeOnly) }

const noCallLog = "the provider has no call log"
