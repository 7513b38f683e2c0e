// Package verdict turns Ginkgo's report of a spec into Sawhorse's.
package verdict

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/onsi/ginkgo/v2/types"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

const modulePath = "github.com/karpenter-sawhorse/sawhorse/"

// Of joins Ginkgo's report with the entry that the sandbox attached to it.
func Of(spec framework.Spec, outcome types.SpecReport) report.Spec {
	var result report.Spec
	for _, entry := range outcome.ReportEntries {
		if attached, ok := entry.GetRawValue().(report.Spec); ok {
			result = attached
		}
	}
	result.ID, result.Variant, result.Suite, result.Name = spec.ID, spec.Variant, spec.Suite(), spec.Name
	result.Started, result.ClusterSeconds = outcome.StartTime, outcome.RunTime.Seconds()

	if outcome.State == types.SpecStateSkipped && len(outcome.AdditionalFailures) > 0 { // such as that of its clean-up
		outcome.State, outcome.Failure, outcome.AdditionalFailures = types.SpecStateFailed, outcome.AdditionalFailures[0].Failure, outcome.AdditionalFailures[1:]
	}
	switch outcome.State {
	case types.SpecStatePassed:
		result.State = cmp.Or(result.State, report.Passed)
	case types.SpecStateSkipped:
		result.State, result.Reason = report.Skipped, outcome.Failure.Message
	default:
		failure, attached := outcome.Failure, lo.FromPtr(result.Failure)
		result.State, result.Reason, result.SeemsFixed = report.Failed, reason(outcome, attached.Cause), false
		result.Failure = &report.Failure{
			At:       failure.TimelineLocation.Time,
			Step:     stepAt(outcome, failure.TimelineLocation),
			Location: strings.TrimPrefix(failure.Location.String(), modulePath),
			Evidence: attached.Evidence,
			Cause:    attached.Cause,
		}
	}
	return result
}

// reason has every failure. The cause leads, though invariants are judged last, since what failed before is most
// often its symptom.
func reason(outcome types.SpecReport, cause string) string {
	failures := []types.Failure{outcome.Failure}
	for _, later := range outcome.AdditionalFailures {
		failures = append(failures, later.Failure)
	}
	messages := lo.Map(failures, func(failure types.Failure, _ int) string {
		if failure.ForwardedPanic != "" {
			return fmt.Sprintf("%s: %s", failure.Message, failure.ForwardedPanic)
		}
		return failure.Message
	})
	return strings.Join(lo.Compact(append([]string{cause}, lo.Without(messages, cause)...)), "\n")
}

func stepAt(outcome types.SpecReport, moment types.TimelineLocation) string {
	step, _, _ := lo.FindLastIndexOf(outcome.SpecEvents.WithType(types.SpecEventByStart), func(step types.SpecEvent) bool {
		return step.TimelineLocation.Order < moment.Order
	})
	return step.Message
}
