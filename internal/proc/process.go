// Package proc runs children that log to a file and never outlive their parent, even if that is killed.
package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// Spec describes a child.
type Spec struct {
	// Name is what messages call it.
	Name string
	Path string
	Args []string
	// Env is its whole environment. Nothing is inherited.
	Env []string
	// Dir is its working directory. Empty means the parent's.
	Dir string
	// Log is the file to which its output is appended.
	Log string
	// TimerSlack is how late Linux may end each of its sleeps, so as to end several at once. Zero keeps the default.
	TimerSlack time.Duration
	// Cores are where it may run.
	Cores Cores
}

// Process is a child that has started. It has a process group of its own, so Ctrl-C reaches only the parent,
// which can then clean up in order.
type Process struct {
	spec Spec
	cmd  *exec.Cmd
	// logStart is how long the log was when it started.
	logStart int64
	done     chan struct{}
	err      error
}

// Start starts a child.
func Start(spec Spec) (*Process, error) {
	log, err := os.OpenFile(spec.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", spec.Name, err)
	}
	defer func() { _ = log.Close() }()

	p := &Process{spec: spec, cmd: exec.Command(spec.Path, spec.Args...)}
	if info, err := log.Stat(); err == nil {
		p.logStart = info.Size()
	}
	p.cmd.Env = append([]string{}, spec.Env...) // nil would inherit
	p.cmd.Dir = spec.Dir
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.SysProcAttr = childAttributes()
	return p.start()
}

func (p *Process) start() (*Process, error) {
	p.done = make(chan struct{})
	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", p.spec.Name, err)
	}
	return p, nil
}

func (p *Process) run(started chan<- error) {
	// Linux sends the death signal when the thread that started the child ends, so keep that thread until the child has.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.done)

	if err := p.fork(); err != nil {
		started <- err
		return
	}
	if p.cmd.SysProcAttr.Setpgid { // otherwise the group is this process's own
		killGroup, err := guard(p.PID())
		if err != nil {
			_ = p.cmd.Process.Kill()
			_ = p.cmd.Wait()
			started <- fmt.Errorf("starting the shell that guards it: %w", err)
			return
		}
		defer killGroup()
	}
	started <- nil
	p.err = p.cmd.Wait()
}

// guard starts a shell that kills a process group once its input closes, which the kernel sees to however this
// process ends. It needs nothing of Linux, and unlike a death signal it also reaches grandchildren.
func guard(group int) (killGroup func(), err error) {
	shell := exec.Command("/bin/sh", "-c", `read -r _; kill -s KILL -- "-$1"`, "sawhorse-guard", strconv.Itoa(group))
	shell.Env, shell.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() {
		_ = input.Close()
		_ = shell.Wait() // it fails if the group is empty, as it usually is
	}, shell.Start()
}

// fork lends this thread the settings that a child can only inherit.
func (p *Process) fork() error {
	setTimerSlack(p.spec.TimerSlack)
	defer setTimerSlack(0)
	defer p.spec.Cores.Confine()()
	return p.cmd.Start()
}

// Name is the name in its Spec.
func (p *Process) Name() string { return p.spec.Name }

// PID is its process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once it has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns once it has ended, with nil if its exit status was 0.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Signal sends it a signal. That it has ended already is no error.
func (p *Process) Signal(signal os.Signal) error {
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("signalling %s: %w", p.spec.Name, err)
	}
	return nil
}

// Kill ends it and its descendants without warning, and waits for it to end.
func (p *Process) Kill() {
	_ = p.Signal(syscall.SIGKILL)
	<-p.done
}

// Failure is an error that names the process, says what is wrong with it, and ends with the end of its log.
func (p *Process) Failure(what string) error {
	return fmt.Errorf("%s %s. The end of %s:\n%s", p.spec.Name, what, p.spec.Log, p.Tail())
}

// Died waits for it to end, and returns the Failure of a process that should not have.
func (p *Process) Died() error {
	<-p.done
	return p.Failure(fmt.Sprintf("ended unexpectedly (%s)", p.cmd.ProcessState))
}
