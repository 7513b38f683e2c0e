package proc

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// AllowedCores returns the cores on which this thread may run.
func AllowedCores() Cores {
	var mask unix.CPUSet
	_ = unix.SchedGetaffinity(0, &mask) // which leaves it empty
	var allowed Cores
	for core := 0; len(allowed) < mask.Count(); core++ {
		if mask.IsSet(core) {
			allowed = append(allowed, core)
		}
	}
	return allowed
}

// Confine keeps this thread, which must be locked, and the processes that it starts to the set. Only speed depends on
// it, so a refusal is no error.
func (s Cores) Confine() (release func()) {
	if len(s) == 0 {
		return func() {}
	}
	before := AllowedCores()
	s.apply()
	return before.apply
}

func (s Cores) apply() {
	var mask unix.CPUSet
	for _, core := range s {
		mask.Set(core)
	}
	_ = unix.SchedSetaffinity(0, &mask)
}

// The death signal covers the moment before the guard has started, and a guard that is killed with its parent.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// setTimerSlack sets that of this thread, or with zero restores it. Only speed depends on it, so a refusal is no error.
func setTimerSlack(slack time.Duration) {
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(max(slack, 0)), 0, 0, 0)
}
