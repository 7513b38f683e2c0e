package process

import "syscall"

// The death signal covers the moment before the guard has started, and a guard that is killed with its parent.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
