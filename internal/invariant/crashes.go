package invariant

import (
	"bytes"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

func judgeCrashes(r *record) Verdict {
	var verdict Verdict
	// controller-runtime recovers a reconciler's panic and logs it. Go's runtime reports any other as the process ends.
	for line := range bytes.Lines(r.Log) {
		if bytes.Contains(line, []byte("Observed a panic")) || bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: ")) {
			verdict.Violations = append(verdict.Violations, "the controller logged: "+lo.Ellipsis(string(line), 600))
		}
	}

	// Each run of the controller shows in the call log, since it lists the instances when it starts.
	began := r.mark(history.Began).At
	calls := lo.Filter(r.History.Calls(), func(call provider.Call, _ int) bool { return call.Process != "" && call.At.After(began) })
	for restarts, call := range lo.UniqBy(calls, func(call provider.Call) string { return call.Process }) {
		asked := lo.CountBy(r.marks[history.ControllerStarted], func(mark history.Mark) bool { return !mark.At.After(call.At.Add(history.Skew)) })
		if restarts > asked {
			verdict.accuse(call.At, "a new process of the controller called the provider, and nobody had asked for a restart")
		}
	}

	var unknown []string
	if !r.HasLog {
		unknown = append(unknown, "panics, without the controller's log")
	}
	if !r.History.HasCalls() || (len(calls) == 0 && len(r.History.Calls()) > 0) {
		unknown = append(unknown, "restarts, without a call log that names the process")
	}
	if len(unknown) > 0 {
		verdict.NotJudged = "cannot see " + strings.Join(unknown, ", or ")
	}
	return verdict
}
