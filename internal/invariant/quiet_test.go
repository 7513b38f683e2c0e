package invariant

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
)

func TestRestIsQuiet(t *testing.T) {
	// every does a thing so many times, at an interval, in a cluster whose one node has been there for two minutes.
	every := func(interval time.Duration, times int, do func(*story, host)) func(*story) {
		return func(s *story) {
			s.ExpectsQuiet = true
			h := s.node()
			s.wait(Rest)
			for range times {
				do(s, h)
				s.wait(interval)
			}
		}
	}
	failFor := func(s *story, name string) {
		at := s.now.In(time.FixedZone("", 5*3600+1800)).Format("2006-01-02T15:04:05.000Z0700")
		s.Log = fmt.Appendf(s.Log, `{"time":%q,"message":"Reconciler error","controller":"state.node","name":%q,"error":"no volume"}`+"\n", at, name)
	}
	fail := func(s *story, h host) { failFor(s, h.node.Name) }
	write := func(s *story, h host) { s.annotate(h.claim, "at", s.now.String()) }
	say := func(reason string) func(*story, host) {
		return func(s *story, h host) { s.say(h.node, reason, "no") }
	}
	judgeCases(t, RestIsQuiet, []testCase{
		{"an error that stays", "failing/state.node: 12:03:05 the controller state.node kept failing in a cluster at rest: no volume", every(time.Minute, 2, fail)},
		{"an error that a retry mends", "", every(time.Minute, 1, fail)},
		{"one error for each of several objects", "", every(time.Minute, 3, func(s *story, _ host) { failFor(s, strconv.Itoa(len(s.Log))) })},
		{"one error in each of two rests", "", every(2*Rest, 2, func(s *story, h host) { fail(s, h); s.node() })},
		{"errors under a fault", "", every(time.Minute, 3, func(s *story, h host) { s.inject(fault.Spec{Type: fault.APIError}); fail(s, h) })},
		{"a few writes", "", every(time.Minute, 4, write)},
		{"writes that go on", "rewritten/NodeClaim", every(time.Minute, 5, write)},
		{"writes of a pool", "rewritten/NodePool", every(time.Second, 5, func(s *story, _ host) { s.annotate(s.pool, "at", s.now.String()) })},
		{"an event each minute", "", every(time.Minute, 3, say("DisruptionBlocked"))},
		{"an event on each pass", "repeated/DisruptionBlocked", every(10*time.Second, 3, say("DisruptionBlocked"))},
		{"a refusal every five minutes", "", every(5*time.Minute, 2, say("FailedScheduling"))},
		{"a refusal every two", "repeated/FailedScheduling", every(2*time.Minute, 2, say("FailedScheduling"))},
	})
}
