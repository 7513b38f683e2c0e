package fleet

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// assumedRun is how long a CronJob's pod runs if nothing in the files tells.
const assumedRun = time.Minute

// WarnOfIdleCronJobs names those that are not due between two times, since the answer then says nothing about them.
func (f *Fleet) WarnOfIdleCronJobs(from, to time.Time, notes *report.Notes) {
	for _, object := range f.Batches[0] {
		job, ok := object.typed.(*batchv1.CronJob)
		if !ok || lo.FromPtr(job.Spec.Suspend) {
			continue
		}
		// A schedule that cannot be parsed is for the cluster to refuse.
		if schedule, err := cron.ParseStandard("TZ=" + lo.FromPtrOr(job.Spec.TimeZone, "UTC") + " " + job.Spec.Schedule); err == nil && schedule.Next(from).After(to) {
			notes.Warnings.Add("%s is not due before %s, after the scenario; choose a --start that takes it in", object, schedule.Next(from).UTC().Format(time.RFC3339))
		}
	}
}

// timeJob says in a Job's or a CronJob's pods how long they run, before their commands are trimmed away.
func (a *adapter) timeJob(d manifest.Document, k kind) {
	pod, job := mappingAt(d.Object, k.pod...), mappingAt(d.Object, k.pod[:len(k.pod)-1]...)
	if pod == nil || valueAt(pod, "metadata", "annotations", runSeconds) != nil {
		return
	}
	var run time.Duration
	for _, container := range mappingsAt(pod, "spec", "containers") {
		command, _ := container["command"].([]any)
		args, _ := container["args"].([]any)
		run = max(run, sleepOf(fmt.Sprintln(slices.Concat(command, args)...)))
	}
	why := "which its command sleeps"
	ofPod, _ := valueAt(pod, "spec", "activeDeadlineSeconds").(int64)
	ofJob, _ := job["activeDeadlineSeconds"].(int64)
	switch deadline := cmp.Or(ofPod, ofJob); {
	case run > 0:
	case k.Kind == "Job":
		return
	case deadline > 0:
		run, why = time.Duration(min(deadline, math.MaxInt32))*time.Second, "which is its deadline"
	default:
		run, why = assumedRun, "which is a guess"
	}
	put(pod, strconv.Itoa(int(math.Ceil(run.Seconds()))), "metadata", "annotations", runSeconds)
	a.notes.Substituted.Add("A pod of %s runs for %s, %s; the annotation %s sets another time", nameOf(d.Unstructured), report.Span(run.Seconds()), why, runSeconds)
}

var (
	sleepCall = regexp.MustCompile(`\bsleep\s+["']?(\d{1,7}(?:\.\d+)?)([smhd]?)\b`)
	shellLoop = regexp.MustCompile(`(?s)\b(while|until|for)\b.*\bdo\b.*\bsleep\b`)
)

// sleepOf adds up the sleeps of a command line. It is zero if they are in a loop, which may take any time.
func sleepOf(command string) (total time.Duration) {
	if shellLoop.MatchString(command) {
		return 0
	}
	for _, call := range sleepCall.FindAllStringSubmatch(command, -1) {
		amount, _ := strconv.ParseFloat(call[1], 64) // the pattern admits only numbers
		unit := map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[call[2]]
		total = time.Duration(min(total.Seconds()+amount*unit, math.MaxInt32) * float64(time.Second))
	}
	return total
}
