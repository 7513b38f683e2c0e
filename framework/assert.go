package framework

import (
	"path"
	"runtime"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"github.com/samber/lo"
)

// pollEvery can be long because times are read from the history, not from the poll that noticed them.
const pollEvery = time.Second

// newGomega returns a Gomega that polls as suits a cluster, and waits for Timeouts.React unless it is told otherwise.
func (s *Sandbox) newGomega(fail types.GomegaFailHandler) gomega.Gomega {
	g := gomega.NewGomega(fail)
	g.SetDefaultEventuallyPollingInterval(pollEvery)
	g.SetDefaultConsistentlyPollingInterval(pollEvery)
	g.SetDefaultEventuallyTimeout(s.Timeouts.React)
	g.EnforceDefaultTimeoutsWhenUsingContexts()
	return g
}

// fail and skip end the spec, at the line that called into this package. As in Ginkgo, above counts frames to pass over.
func (s *Sandbox) fail(message string, above ...int) { ginkgo.Fail(message, firstCaller(above)) }
func (s *Sandbox) skip(message string)               { ginkgo.Skip(message, firstCaller(nil)) }

func firstCaller(above []int) int {
	_, self, _, _ := runtime.Caller(0)
	first := 1 + lo.Sum(above)
	for depth := first; ; depth++ {
		switch _, file, _, _ := runtime.Caller(depth + 1); {
		case strings.Contains(file, "/onsi/ginkgo/"), strings.HasSuffix(file, "reflect/value.go"): // no spec made the call
			return first
		case path.Dir(file) != path.Dir(self):
			return depth
		}
	}
}
