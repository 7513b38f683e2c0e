package invariant

import (
	"testing"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

func TestNoCrash(t *testing.T) {
	logging := func(text string) func(*story) { return func(s *story) { s.Log = []byte("{}\n" + text + "\n{}\n") } }
	judgeTales(t, NoCrash, []tale{
		{"a recovered panic", "nil map", logging(`{"level":"ERROR","message":"Observed a panic","panic":"assignment to entry in nil map"}`)},
		{"a fatal panic", "out of range", logging("panic: runtime error: index out of range")},
		{"a fatal error", "concurrent map", logging("fatal error: concurrent map writes")},
		{"the word in a name", "", logging(`{"message":"found provisionable pod(s)","Pods":"kernel-panic: web"}`)},
		{"a restart", "nobody had asked", func(s *story) { s.call(fault.List, s.launch(), provider.OK, "second") }},
		{"a restart by the spec", "", func(s *story) {
			h := s.launch()
			s.mark(history.Mark{Kind: history.ControllerStarted})
			s.call(fault.List, h, provider.OK, "second")
		}},
	})
}
