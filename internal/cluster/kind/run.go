package kind

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	checkInterval = 500 * time.Millisecond
	// silence is how long the API server may fail to answer before the cluster counts as broken.
	silence = time.Minute
)

// run is one life of a component's process.
type run struct {
	of          *component
	pod         string
	containerID string
	log         podLog

	stopFollowing, stopGuarding func()
}

// follow starts copying the pod's log.
func (c *component) follow(ctx context.Context, pod *corev1.Pod) *run {
	r := &run{of: c, pod: pod.Name, containerID: statusOf(pod).ContainerID, log: podLog{to: c.log}, stopGuarding: func() {}}
	r.stopFollowing = background(ctx, func(ctx context.Context) {
		// A stream that ends is opened again. If the pod or the API server is the cause, the guard says so.
		wait.UntilWithContext(ctx, func(ctx context.Context) { _ = r.copyLog(ctx, corev1.PodLogOptions{Follow: true}) }, checkInterval)
	})
	return r
}

func (r *run) copyLog(ctx context.Context, options corev1.PodLogOptions) error {
	stream, err := r.of.api.CoreV1().Pods(namespace).GetLogs(r.pod, &options).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	return r.log.copyFrom(stream)
}

// guard starts watching for the end of the process.
func (r *run) guard(ctx context.Context) {
	r.stopGuarding = background(ctx, func(ctx context.Context) {
		for alive := true; alive; alive = r.check(ctx) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(checkInterval):
			}
		}
	})
}

// check tells whether the process still runs, and reports the cluster as broken if not.
func (r *run) check(ctx context.Context) (alive bool) {
	var pod *corev1.Pod
	err := waitFor(ctx, "an answer from the API server", silence, func(ctx context.Context) (_ bool, err error) {
		if pod, err = r.of.api.CoreV1().Pods(namespace).Get(ctx, r.pod, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			pod, err = nil, nil
		}
		return true, err
	})
	if err != nil {
		err = fmt.Errorf("the Kind node %s is down: %w", r.of.node, err)
	} else {
		err = r.verify(ctx, pod)
	}
	if err != nil && ctx.Err() == nil {
		r.of.broke(err)
	}
	return err == nil
}

// verify returns an error that ends with the log, unless the process is the one that was started.
func (r *run) verify(ctx context.Context, pod *corev1.Pod) error {
	how := ending(pod, r.pod)
	if how == "" {
		return nil
	}
	r.stopFollowing() // the next stream would be another process's
	if pod != nil {
		_ = r.copyLog(ctx, corev1.PodLogOptions{Previous: statusOf(pod).RestartCount > 0}) // a deleted pod's log may be gone
	}
	return fmt.Errorf("%s ended unasked: pod %s %s; %s", r.of.title, r.pod, how, r.of.logTail())
}

// ending says how the first process of the named pod ended, or nothing if it runs.
func ending(pod *corev1.Pod, name string) string {
	if pod == nil || pod.Name != name || pod.DeletionTimestamp != nil {
		return "was deleted"
	}
	status := statusOf(pod)
	for _, exit := range []*corev1.ContainerStateTerminated{status.LastTerminationState.Terminated, status.State.Terminated} {
		if exit != nil {
			return strings.TrimSpace(fmt.Sprintf("exited with status %d (%s) %s", exit.ExitCode, exit.Reason, exit.Message))
		}
	}
	if status.RestartCount > 0 {
		return "was restarted"
	}
	return ""
}

// freeze stops the process in its tracks, and completes its log.
func (r *run) freeze(ctx context.Context) error {
	r.stopGuarding()
	if !r.check(ctx) {
		return context.Cause(ctx)
	}
	id := strings.TrimPrefix(r.containerID, "containerd://")
	if _, err := docker(ctx, "exec", r.of.node, "ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGSTOP", id); err != nil {
		return errors.Join(fmt.Errorf("killing %s", r.of.title), err)
	}
	return retry(ctx, "the log of "+r.of.title, func(ctx context.Context) error { return r.copyLog(ctx, corev1.PodLogOptions{}) })
}

// background runs work beyond the end of ctx. The function that it returns cancels the work and waits for it.
func background(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}
