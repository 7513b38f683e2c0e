package proc

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// StartCommand starts a user's command, which has this process's input and output. Under a terminal it stays in this
// process's group, or it could neither read from that terminal nor be suspended with it.
func StartCommand(cmd *exec.Cmd) (*Process, error) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = childAttributes()
	_, hasTerminal := foregroundGroup()
	cmd.SysProcAttr.Setpgid = !hasTerminal
	return (&Process{spec: Spec{Name: cmd.Args[0]}, cmd: cmd}).start()
}

// Forward passes on a signal that this process has received, unless a terminal has sent it to both.
func (p *Process) Forward(signal syscall.Signal) {
	if p.cmd.SysProcAttr.Setpgid {
		_ = syscall.Kill(-p.PID(), signal) // it may have ended
	} else if group, _ := foregroundGroup(); signal != syscall.SIGINT || group != syscall.Getpgrp() {
		_ = p.Signal(signal)
	}
}

// Status waits for it to end, and returns its exit status as a shell would.
func (p *Process) Status() int {
	<-p.done
	return shellStatus(p.cmd.ProcessState)
}

func shellStatus(ended *os.ProcessState) int {
	if status := ended.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return ended.ExitCode()
}

// foregroundGroup is the process group that Ctrl-C reaches, if this process has a terminal.
func foregroundGroup() (group int, hasTerminal bool) {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return 0, false
	}
	defer func() { _ = terminal.Close() }()
	group, err = unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return group, err == nil
}
