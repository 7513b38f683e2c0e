package invariant

import (
	"testing"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

func TestNoLeakedInstance(t *testing.T) {
	orphanedFor := func(d time.Duration) func(*story) {
		return func(s *story) {
			h := s.claim()
			s.remove(h.claim)
			s.wait(d)
			s.Instances = []provider.Instance{{ProviderID: "cloud://lost", NodeClaim: h.claim.Name}}
		}
	}
	judgeCases(t, NoLeakedInstance, []testCase{
		{"released while it shuts down", "before the provider said", func(s *story) {
			h := s.fleet(1)[0]
			s.call(fault.Delete, h, provider.OK, "first")
			s.remove(h.claim)
			s.wait(5 * time.Second)
			s.call(fault.Get, h, provider.NotFound, "first")
		}},
		{"the provider's not-found was wrong", "still existed", func(s *story) {
			h := s.fleet(1)[0]
			s.call(fault.Delete, h, provider.NotFound, "first")
			s.remove(h.claim)
			s.Instances = []provider.Instance{{ProviderID: h.claim.Status.ProviderID, NodeClaim: h.claim.Name}}
		}},
		{"an orphan is never collected", "still existed", orphanedFor(time.Hour)},
		{"an orphan awaits the collector", "", orphanedFor(time.Minute)},
		{"the spec took the finalizer off", "", func(s *story) {
			h := s.fleet(1)[0]
			s.mark(history.Mark{Kind: history.Edited, Object: "NodeClaim/" + h.claim.Name})
			s.remove(h.claim)
		}},
	})
}

func TestNodeAfterInstance(t *testing.T) {
	after := func(before func(*story, host)) func(*story) {
		return func(s *story) {
			h := s.fleet(1)[0]
			s.delete(h.node)
			before(s, h)
			s.remove(h.node)
		}
	}
	judgeCases(t, NodeAfterInstance, []testCase{
		{"the instance is shutting down", "lost its finalizer", after(func(s *story, h host) { s.call(fault.Delete, h, provider.OK, "first") })},
		{"the spec edited the Node long before", "lost its finalizer", after(func(s *story, h host) {
			s.mark(history.Mark{Kind: history.Edited, Object: "Node/" + h.node.Name})
			s.wait(time.Minute)
		})},
		{"the instance was lost", "", after(func(s *story, h host) { s.call(fault.Get, h, provider.NotFound, "first") })},
		{"it has no NodeClaim any more", "", after(func(s *story, h host) { s.remove(h.claim) })},
		{"the spec took the finalizer off", "", after(func(s *story, h host) { s.mark(history.Mark{Kind: history.Edited, Object: "Node/" + h.node.Name}) })},
	})
}

func TestOneLaunch(t *testing.T) {
	judgeCases(t, OneLaunch, []testCase{
		{"twice in one run", "launched again", func(s *story) { s.call(fault.Create, s.launch(), provider.OK, "first") }},
		{"again after a restart", "", func(s *story) { s.call(fault.Create, s.launch(), provider.OK, "second") }},
		{"again after a restart that only a mark shows", "", func(s *story) {
			h := s.claim()
			s.call(fault.Create, h, provider.OK, "")
			s.mark(history.Mark{Kind: history.ControllerStarted})
			s.call(fault.Create, h, provider.OK, "")
		}},
		{"again after an error", "", func(s *story) {
			h := s.claim()
			s.call(fault.Create, h, provider.Failed, "first")
			s.call(fault.Create, h, provider.OK, "first")
		}},
	})
}
