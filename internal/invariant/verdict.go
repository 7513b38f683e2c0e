package invariant

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Verdict is the judgement of one invariant or judge. With only its name set, it held.
type Verdict struct {
	Name string
	// Findings are all that was wrong.
	Findings []Finding
	// Violations are the first of the findings that are not Known, as text.
	Violations []string
	// NotJudged says what evidence was missing.
	NotJudged string

	// unasked marks a judge that must be asked for, as by a restart or a second run, and was not.
	unasked bool
}

// Finding is one thing that was wrong.
type Finding struct {
	// Signature is the same whenever that kind of thing goes wrong. It is the verdict's name and then, after slashes,
	// the kind and its details, such as "books-agree/outlives/karpenter_pods_state". It has no object's name, and no time.
	Signature string `json:"signature"`
	// At is zero if the evidence has no time.
	At   time.Time `json:"at,omitzero"`
	Text string    `json:"text"`
	// Objects are those that Text names, as Kind/name.
	Objects []string `json:"objects,omitempty"`
	// Known describes the bug of Karpenter's, if it is one that nearly any cluster shows. Such a finding fails nothing.
	Known string `json:"known,omitempty"`
}

func (f Finding) String() string {
	if f.At.IsZero() {
		return f.Text
	}
	return clock(f.At) + " " + f.Text
}

// Under reports whether the finding has that signature, or one that begins with those parts.
func (f Finding) Under(signature string) bool { return under(f.Signature, signature) }

func under(signature, start string) bool { return strings.HasPrefix(signature+"/", start+"/") }

// known has the bugs that so many clusters show that no spec could be blamed for them, by signature.
// Each has its row in docs/findings.md.
var known = map[string]string{
	BooksAgree + "/outlives/karpenter_nodepools_allowed_disruptions":     "nothing deletes the series of a pool's budgets (karpenter#2344)",
	BooksAgree + "/outlives/karpenter_nodepools_nodes_consuming_budgets": "nothing deletes the series of a pool's budgets (karpenter#2344)",
	BooksAgree + "/negative/step-taken-back":                             "the life cycle writes conditions from a stale cache, and the metric keeps that for good",
	RestartChangesNothing + "/last-pod-event":                            "every pod that is listed at the start counts as newly bound (karpenter#1965)",
}

// Broken tells of each verdict with findings that are neither known nor made on purpose. A key of onPurpose is a name,
// a signature or the start of one.
func Broken(verdicts []Verdict, onPurpose map[string]string) []string {
	return lo.FilterMap(verdicts, func(v Verdict, _ int) (string, bool) {
		lines := violations(lo.Reject(v.Findings, func(f Finding, _ int) bool { return lo.SomeBy(lo.Keys(onPurpose), f.Under) }))
		return fmt.Sprintf("Invariant %s is broken:\n  %s", v.Name, strings.Join(lines, "\n  ")), len(lines) > 0
	})
}

// Unbroken returns those keys of onPurpose that match no finding, unless their invariant was not judged.
func Unbroken(verdicts []Verdict, onPurpose map[string]string) []string {
	return lo.Reject(slices.Sorted(maps.Keys(onPurpose)), func(meant string, _ int) bool {
		return lo.SomeBy(verdicts, func(v Verdict) bool {
			return v.NotJudged != "" && under(meant, v.Name) || lo.SomeBy(v.Findings, func(f Finding) bool { return f.Under(meant) })
		})
	})
}

func violations(findings []Finding) []string {
	const most = 10
	lines := lo.FilterMap(findings, func(f Finding, _ int) (string, bool) { return f.String(), f.Known == "" })
	if more := len(lines) - most; more > 0 {
		return append(lines[:most], fmt.Sprintf("and %d more", more))
	}
	return lines
}

// accuse adds a finding. A value that is an object or a machine is printed as its name, and listed among the objects.
func (v *Verdict) accuse(kind string, at time.Time, format string, values ...any) {
	finding, printed := Finding{Signature: kind, At: at}, make([]any, len(values))
	for i, value := range values {
		if m, isMachine := value.(machine); isMachine {
			value = m.claim.last()
		}
		if object, isObject := value.(client.Object); isObject {
			finding.Objects = append(finding.Objects, reflect.TypeOf(object).Elem().Name()+"/"+object.GetName())
			value = object.GetName()
		}
		printed[i] = value
	}
	finding.Text = fmt.Sprintf(format, printed...)
	v.Findings = append(v.Findings, finding)
}

// concluded completes the signatures, which so far have only their kinds.
func (v Verdict) concluded(name string) Verdict {
	v.Name = name
	for i := range v.Findings {
		f := &v.Findings[i]
		f.Signature = name + "/" + f.Signature
		f.Known = known[f.Signature]
	}
	v.Violations = violations(v.Findings)
	return v
}

func clock(at time.Time) string { return at.UTC().Format(time.TimeOnly) }

const noCallLog = "the provider has no call log"
