package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// detachedVariable marks the copy.
	detachedVariable = "SAWHORSE_DETACHED"
	// statusFD is where the copy writes the command's exit status, as one byte.
	statusFD = 3
)

// Detach lets a command leave work running in the background. It starts a copy of the command in a new session, which
// has its output and its signals, and dies with it. It returns the status with which the copy ended or called Release.
func Detach(signals <-chan os.Signal) (status int, err error) {
	program, err := os.Executable()
	if err != nil {
		return 0, err
	}
	answer, answering, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer answer.Close()
	cmd := &exec.Cmd{
		Path: program, Args: os.Args, Env: append(os.Environ(), detachedVariable+"=1"),
		Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: []*os.File{answering},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	lifeline, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err = errors.Join(err, answering.Close()); err != nil {
		return 0, fmt.Errorf("starting the background process: %w", err)
	}
	defer lifeline.Close()
	go func() {
		for signal := range signals {
			_ = cmd.Process.Signal(signal) // it may have ended
		}
	}()

	if released, _ := io.ReadAll(answer); len(released) > 0 {
		return int(released[0]), nil
	}
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, err
	}
	return shellStatus(cmd.ProcessState), nil
}

// Link ties the copy to the command.
type Link struct {
	status   *os.File
	released atomic.Bool
}

// Detached returns nil unless this process is the copy.
func Detached() *Link {
	if os.Getenv(detachedVariable) == "" {
		return nil
	}
	_ = os.Unsetenv(detachedVariable)
	syscall.CloseOnExec(statusFD)
	link := &Link{status: os.NewFile(statusFD, "status")}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // the kernel closes it however the command ends
		if !link.released.Load() {
			_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL) // the group that this process leads, with any compiler in it
		}
	}()
	return link
}

// Release ends the command with a status. The copy lets go of the terminal and the working directory, and from then
// on its output goes to a log.
func (l *Link) Release(status int, logPath string) error {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := errors.Join(unix.Dup2(int(log.Fd()), unix.Stdout), unix.Dup2(int(log.Fd()), unix.Stderr), os.Chdir("/")); err != nil {
		return err
	}
	l.released.Store(true)
	_, err = l.status.Write([]byte{byte(status)})
	return errors.Join(err, l.status.Close())
}
