package proc

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The death signal covers the moment before the guard has started, and a guard that is killed with its parent.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// setTimerSlack sets that of this thread, or with zero restores it. Only speed depends on it, so a refusal is no error.
func setTimerSlack(slack time.Duration) {
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(max(slack, 0)), 0, 0, 0)
}
