//go:build !linux

package proc

import (
	"syscall"
	"time"
)

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

func setTimerSlack(time.Duration) {}
