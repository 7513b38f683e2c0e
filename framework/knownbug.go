package framework

import (
	"cmp"
	"fmt"

	"github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules/release"
)

// KnownBug is a bug in Karpenter that a spec shows.
type KnownBug struct {
	// Problem says what a user sees go wrong, and Cause names the place in Karpenter's source.
	Problem, Cause string
	// Report is the address of its report, and is empty if there is none.
	Report string
	// FixedIn is the release that fixed it, once there is one. From that release on, the bug excuses nothing.
	FixedIn string
}

// bugCheck is how the assertion of a known bug ended.
type bugCheck struct {
	made    bool
	failure string
}

// ExpectFixed makes the one assertion that Spec.KnownBug breaks. It must assert the right behaviour, through g.
// If that fails the spec goes on, and ends as a known bug unless something else fails too.
func (s *Sandbox) ExpectFixed(assert func(g gomega.Gomega)) {
	s.Expect(s.spec.KnownBug).NotTo(gomega.BeNil(), "a spec that calls ExpectFixed must describe its KnownBug")
	s.Expect(s.bug.made).To(gomega.BeFalse(), "a known bug may break only one assertion")
	s.bug.made = true
	assert(s.newGomega(func(message string, _ ...int) { s.bug.failure = cmp.Or(s.bug.failure, message) }))
	s.excuse(*s.spec.KnownBug, s.bug.failure)
}

// LostRace makes the spec end as not proved, unless something fails. It is for a race in Karpenter that no spec can force
// or prevent, and after which nothing is promised: call it only with the race's own evidence, and then return.
func (s *Sandbox) LostRace(bug KnownBug, proof string) {
	s.Expect(proof).NotTo(gomega.BeEmpty(), "only evidence of the race can excuse a spec")
	s.excuse(bug, proof)
	s.result.NotProved = true
}

// KarpenterBefore tells whether the release under test is older than that one. One that is not known counts as the newest.
func (s *Sandbox) KarpenterBefore(version string) bool {
	return release.Before(s.env.Karpenter, version)
}

// excuse records what was seen of a bug, if anything, and fails the spec if this release should not have it.
func (s *Sandbox) excuse(bug KnownBug, seen string) {
	s.result.Bug, s.result.BugReport = &report.Bug{Problem: bug.Problem, Cause: bug.Cause, FixedIn: bug.FixedIn}, bug.Report
	fixed := bug.FixedIn != "" && !s.KarpenterBefore(bug.FixedIn)
	switch {
	case seen == "":
		s.result.SeemsFixed = !fixed
	case fixed:
		s.fail(fmt.Sprintf("A bug that %s fixed is back. %s\n%s", bug.FixedIn, bug.Problem, seen))
	default:
		s.result.State, s.result.Reason = report.KnownBug, fmt.Sprintf("Cause: %s\n%s", bug.Cause, seen)
	}
}
