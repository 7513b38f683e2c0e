// Package rules states Karpenter's promises once. It uses Karpenter's API types and none of its logic, so that a bug
// in Karpenter cannot move them.
package rules

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Unlimited is what a pool allows while none of its budgets applies.
const Unlimited = math.MaxInt64

// ErrNeverFires is the fault of a schedule that names no date that exists.
var ErrNeverFires = errors.New("it never fires")

// Allowed is how many of a pool's nodes may be disrupted for a reason at a time. A budget whose schedule is faulty
// promises nothing.
func Allowed(budgets []karpv1.Budget, reason karpv1.DisruptionReason, nodes int64, at time.Time) int64 {
	allowed := int64(Unlimited)
	for _, budget := range budgets {
		schedule, err := ScheduleOf(budget)
		if err != nil || !Covers(budget, reason) || schedule != nil && schedule.Opens(at).After(at) {
			continue
		}
		digits, isPercent := strings.CutSuffix(budget.Nodes, "%")
		number, err := strconv.ParseInt(digits, 10, 64)
		if isPercent {
			number = percentOf(number, nodes)
		}
		if err == nil { // the only fault that the API admits is too large a number
			allowed = min(allowed, number)
		}
	}
	return allowed
}

// Covers reports whether a budget is for a reason.
func Covers(budget karpv1.Budget, reason karpv1.DisruptionReason) bool {
	return len(budget.Reasons) == 0 || slices.Contains(budget.Reasons, reason)
}

// Schedule says when a budget applies: in windows of one length.
type Schedule struct {
	Length time.Duration
	starts cron.Schedule
}

// ScheduleOf is nil for a budget that applies all the time.
func ScheduleOf(budget karpv1.Budget) (*Schedule, error) {
	if budget.Schedule == nil {
		return nil, nil
	}
	starts, err := cron.ParseStandard("CRON_TZ=UTC " + *budget.Schedule)
	if err != nil {
		return nil, err
	}
	if starts.Next(time.Unix(0, 0)).IsZero() { // it looks five years ahead, and so at every date
		return nil, ErrNeverFires
	}
	return &Schedule{lo.FromPtr(budget.Duration).Duration, starts}, nil
}

// Opens is the start of the window that is open at a time, or else of the next one.
func (s *Schedule) Opens(at time.Time) time.Time { return s.starts.Next(at.Add(-s.Length)) }

// percentOf rounds up, as all of Karpenter's percentages do.
func percentOf(percent, whole int64) int64 { return (percent*whole + 99) / 100 }
