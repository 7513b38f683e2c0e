package framework

import (
	"fmt"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// bugCheck is how the assertion of a known bug ended.
type bugCheck struct {
	made    bool
	failure string
}

// ExpectFixed makes the one assertion that Spec.KnownBug breaks. It must assert the right behaviour, through g.
// If that fails the spec goes on, and ends as a known bug unless something else fails too.
func (s *Sandbox) ExpectFixed(assert func(g gomega.Gomega)) {
	ginkgo.GinkgoHelper()
	gomega.Expect(s.spec.KnownBug).NotTo(gomega.BeNil(), "a spec that calls ExpectFixed must describe its KnownBug")
	gomega.Expect(s.bug.made).To(gomega.BeFalse(), "a known bug may break only one assertion")
	s.bug.made = true
	g := gomega.NewGomega(func(message string, _ ...int) {
		if s.bug.failure == "" {
			s.bug.failure = message
		}
	})
	g.SetDefaultEventuallyPollingInterval(pollEvery)
	g.SetDefaultConsistentlyPollingInterval(pollEvery)
	g.SetDefaultEventuallyTimeout(s.Timeouts.React)
	g.EnforceDefaultTimeoutsWhenUsingContexts()
	assert(g)
}

// LostRace makes the spec end as a known bug, unless something fails. It is for a race in Karpenter that no spec can force
// or prevent, and after which nothing is promised: call it only with proof that the race struck, and then return.
func (s *Sandbox) LostRace(bug KnownBug, proof string) {
	s.endAsKnownBug(bug, proof)
}

func (s *Sandbox) endAsKnownBug(bug KnownBug, seen string) {
	s.result.State, s.result.BugReport = report.KnownBug, bug.Report
	s.result.Reason = fmt.Sprintf("Cause: %s\n%s", bug.Cause, seen)
}
