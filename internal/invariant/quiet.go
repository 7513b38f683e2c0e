package invariant

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// quiet judges what Karpenter does while there is nothing to do.
type quiet struct {
	*record
	verdict Verdict
	// rests each begin a minute after the cluster fell still, by when Karpenter has said and written what follows from that.
	rests spans
}

func judgeQuiet(r *record) Verdict {
	if !r.ExpectsQuiet {
		return Verdict{unasked: true}
	}
	q := quiet{record: r, rests: r.still().and(onward(r.mark(history.Began).At)).lasting(Rest).shifted(time.Minute, 0)}
	q.judgeErrors()
	for _, pool := range lives(r.History.NodePools()) {
		judgeWrites(&q, "NodePool", pool)
	}
	for _, m := range r.machines {
		judgeWrites(&q, "NodeClaim", m.claim)
	}
	q.judgeEvents()
	return q.verdict
}

// recurs returns the first of some times, which are in order, by which one rest has had so many of them.
func (q *quiet) recurs(times []time.Time, count int) (time.Time, bool) {
	for i := count - 1; i < len(times); i++ {
		if first := times[i+1-count]; q.rests.contain(first) && times[i].Before(q.rests.around(span{first, forever})[0].to) {
			return times[i], true
		}
	}
	return time.Time{}, false
}

// judgeErrors finds a reconciliation that no retry mends. Whatever it would have done after the error is never done.
func (q *quiet) judgeErrors() {
	type failure struct{ Time, Controller, Namespace, Name, Error string }
	var failures []failure
	for line := range bytes.Lines(q.Log) {
		var f failure
		if bytes.Contains(line, []byte(`"Reconciler error"`)) && json.Unmarshal(line, &f) == nil {
			failures = append(failures, f)
		}
	}
	for _, same := range lo.PartitionBy(failures, func(f failure) [3]string { return [3]string{f.Controller, f.Namespace, f.Name} }) {
		times := lo.Map(same, func(f failure, _ int) time.Time {
			at, _ := time.Parse("2006-01-02T15:04:05Z0700", f.Time) // zero is in no rest
			return at
		})
		if at, found := q.recurs(times, 2); found {
			f := same[slices.Index(times, at)]
			q.verdict.accuse("failing/"+f.Controller, at, "the controller %s kept failing in a cluster at rest: %s", f.Controller, lo.Ellipsis(f.Error, 600))
		}
	}
}

// judgeWrites allows for the few conditions that a timer sets, such as Consolidatable.
func judgeWrites[T client.Object](q *quiet, kind string, object life[T]) {
	const tooMany = 5
	times := lo.Map(object, func(change history.Change[T], _ int) time.Time { return change.At })
	if at, found := q.recurs(times, tooMany); found {
		q.verdict.accuse("rewritten/"+kind, at, "%s was written %d times in a cluster at rest", object.last(), tooMany)
	}
}

// judgeEvents finds an event that comes again before Karpenter's shortest pause, or before that for a pod that waits.
func (q *quiet) judgeEvents() {
	said := life[*corev1.Event](q.History.Events().FromKarpenter().Telling())
	for _, same := range lo.PartitionBy(said, func(e history.Change[*corev1.Event]) [3]string {
		return [3]string{string(e.Object.InvolvedObject.UID), e.Object.Reason, e.Object.Message}
	}) {
		event := same.last()
		pause := lo.Ternary(event.Reason == "FailedScheduling", 5*time.Minute, time.Minute)
		for i, again := range same[1:] {
			if gap := again.At.Sub(same[i].At); gap < pause-q.lead && q.rests.contain(same[i].At) && q.rests.contain(again.At) && !again.Gone {
				q.verdict.accuse("repeated/"+event.Reason, again.At, "%s got the same event %s again after %s", event.InvolvedObject.Name, event.Reason, gap.Round(time.Second))
				break
			}
		}
	}
}
