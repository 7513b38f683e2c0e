//go:build !linux

package proc

import (
	"syscall"
	"time"
)

// AllowedCores is empty, since only Linux lets a thread choose its cores.
func AllowedCores() Cores { return nil }

// Confine does nothing.
func (Cores) Confine() (release func()) { return func() {} }

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

func setTimerSlack(time.Duration) {}
