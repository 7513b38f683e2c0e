package framework

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/invariant"
)

// judge ends the recording, and fails the spec if its history breaks an invariant.
func (s *Sandbox) judge(ctx context.Context) {
	if s.recorder == nil {
		return
	}
	s.History.AddMark(history.Mark{At: time.Now(), Kind: history.Ended})
	s.History.Calls() // finds out whether the call log is whole
	gomega.Expect(errors.Join(s.recorder.Stop(), s.callLogError)).To(gomega.Succeed(), "the history is incomplete")

	evidence := s.invariantEvidence(ctx)
	var broken []string
	for _, rule := range invariant.All() {
		verdict := rule.Judge(evidence)
		_, onPurpose := s.spec.Breaks[rule.Name]
		switch {
		case len(verdict.Violations) > 0 && !onPurpose:
			broken = append(broken, fmt.Sprintf("Invariant %s is broken:\n  %s", rule.Name, strings.Join(verdict.Violations, "\n  ")))
		case verdict.NotJudged != "":
			s.result.NotJudged = lo.Assign(s.result.NotJudged, map[string]string{rule.Name: verdict.NotJudged})
		}
	}
	if len(broken) > 0 {
		ginkgo.Fail(strings.Join(broken, "\n"))
	}
}

func (s *Sandbox) invariantEvidence(ctx context.Context) invariant.Evidence {
	instances, err := s.Instances(ctx)
	if !errors.Is(err, provider.ErrNotImplemented) {
		gomega.Expect(err).NotTo(gomega.HaveOccurred(), "listing the instances that are left")
	}
	evidence := invariant.Evidence{History: s.History, Timeouts: s.Timeouts, Instances: instances, HasInstances: err == nil, HasLog: s.log != nil}
	if evidence.HasLog {
		evidence.Log, err = io.ReadAll(s.log)
		gomega.Expect(errors.Join(err, s.log.Close())).To(gomega.Succeed(), "reading the controller's log")
	}
	return evidence
}
