package fleet

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// The annotations by which a simulated kubelet is told how long a pod takes.
const (
	readySeconds    = "sawhorse.test/ready-seconds"
	shutdownSeconds = "sawhorse.test/shutdown-seconds"
	deleteDelay     = "pod-delete.stage.kwok.x-k8s.io/delay"
)

// defaultProbePeriod is Kubernetes'.
const defaultProbePeriod = 10 * time.Second

// timePod says in a pod's annotations how long it takes to start and to stop, before its probes and hooks are trimmed
// away. An annotation that it has already stands.
func (a *adapter) timePod(owner string, pod fields) {
	t := podTimer{mappingAt(pod, "spec"), owner, a.notes}
	unset := func(annotation string) bool { return valueAt(pod, "metadata", "annotations", annotation) == nil }
	set := func(annotation string, d time.Duration) {
		if d > 0 {
			put(pod, strconv.Itoa(int(math.Ceil(d.Seconds()))), "metadata", "annotations", annotation)
		}
	}
	if unset(readySeconds) {
		set(readySeconds, t.start())
		if lo.SomeBy(mappingsAt(t.spec, "containers"), func(container fields) bool { return container["startupProbe"] != nil }) {
			a.slowToStart = append(a.slowToStart, owner)
		}
	}
	if unset(shutdownSeconds) && unset(deleteDelay) {
		stop, guessed := t.stop()
		if set(shutdownSeconds, stop); guessed {
			a.slowToStop = append(a.slowToStop, fmt.Sprintf("%s (%s)", owner, report.Span(stop.Seconds())))
		}
	}
}

func (a *adapter) noteGuessedTimes() {
	if len(a.slowToStart) > 0 {
		a.notes.Warnings.Add("A startup probe passes at its first try here, so these may recover sooner than yours, unless the annotation %s says "+
			"how long they take: %s", readySeconds, some(a.slowToStart))
	}
	if len(a.slowToStop) > 0 {
		a.notes.Substituted.Add("Pods that take their whole grace period to stop, unless the annotation %s says less: %s", shutdownSeconds, some(a.slowToStop))
	}
}

// podTimer reads times from the spec of a pod.
type podTimer struct {
	spec  fields
	owner string
	notes *report.Notes
}

// start is the least time from the start of the first container until all are ready. Init containers run in turn, and
// a sidecar holds up the next only until it has started.
func (t podTimer) start() (ready time.Duration) {
	var began time.Duration
	for _, container := range mappingsAt(t.spec, "initContainers") {
		if container["restartPolicy"] != string(corev1.ContainerRestartPolicyAlways) {
			command, _ := container["command"].([]any)
			args, _ := container["args"].([]any)
			began += sleepOf(fmt.Sprintln(slices.Concat(command, args)...))
			continue
		}
		ready = max(ready, began+t.probe(container, "readinessProbe"))
		began += max(t.hook(container, "postStart"), t.probe(container, "startupProbe"))
	}
	for _, container := range mappingsAt(t.spec, "containers") {
		ready = max(ready, began+max(t.hook(container, "postStart"), t.probe(container, "startupProbe"), t.probe(container, "readinessProbe")))
	}
	return ready
}

// stop is the time of the longest preStop sleep. A pod that has another kind of hook, or has none and asks for a grace
// period of its own, does not say how long it needs, and is guessed to need all of that period.
func (t podTimer) stop() (stop time.Duration, guessed bool) {
	const usual = corev1.DefaultTerminationGracePeriodSeconds * time.Second
	grace := t.seconds(t.spec, "terminationGracePeriodSeconds", usual)
	for _, container := range slices.Concat(mappingsAt(t.spec, "containers"), mappingsAt(t.spec, "initContainers")) {
		sleep, hook := t.hook(container, "preStop"), mappingAt(container, "lifecycle", "preStop")
		stop, guessed = max(stop, sleep), guessed || sleep == 0 && len(hook) > 0 && hook["sleep"] == nil
	}
	if guessed || stop == 0 && grace != usual {
		return grace, grace > 0
	}
	return min(stop, grace), false
}

// probe is how soon one can pass.
func (t podTimer) probe(container fields, name string) time.Duration {
	probe := mappingAt(container, name)
	furtherSuccesses := max(t.seconds(probe, "successThreshold", 0)/time.Second-1, 0)
	period := cmp.Or(t.seconds(probe, "periodSeconds", 0), defaultProbePeriod)
	return t.seconds(probe, "initialDelaySeconds", 0) + furtherSuccesses*period
}

// hook is how long one sleeps.
func (t podTimer) hook(container fields, name string) time.Duration {
	hook := mappingAt(container, "lifecycle", name)
	command, _ := valueAt(hook, "exec", "command").([]any)
	return t.seconds(mappingAt(hook, "sleep"), "seconds", sleepOf(fmt.Sprintln(command...)))
}

func (t podTimer) seconds(from fields, field string, unset time.Duration) time.Duration {
	if from[field] == nil {
		return unset
	}
	number, err := strconv.ParseUint(os.ExpandEnv(fmt.Sprint(from[field])), 10, 31)
	if err != nil {
		t.notes.Warnings.Add("%s: %s is %q and not a whole number, so its pods may start or stop sooner here than yours", t.owner, field, fmt.Sprint(from[field]))
		return unset
	}
	return time.Duration(number) * time.Second
}

// noteTimes copies to a workload what its spec and its pods' annotations say.
func (w *Workload) noteTimes(spec, pod fields) {
	annotated := func(annotation string) time.Duration {
		d, _ := time.ParseDuration(textAt(pod, "metadata", "annotations", annotation) + "s") // as the kubelet reads it
		return d
	}
	minReady, _ := spec["minReadySeconds"].(int64)
	w.ReadyAfter, w.MinReady, w.StopsAfter = annotated(readySeconds), time.Duration(minReady)*time.Second, annotated(shutdownSeconds)
}

// AvailableAt is when a pod of the workload that is Ready has been so for its minReadySeconds.
func (w *Workload) AvailableAt(pod *corev1.Pod) time.Time {
	ready, _ := lo.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	return ready.LastTransitionTime.Add(w.MinReady)
}
