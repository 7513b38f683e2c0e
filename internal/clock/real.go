package clock

import (
	"syscall"
	"time"
)

// Real is the machine's time, even in a process that has joined a clock, where time.Now is the cluster's.
func Real() time.Time {
	var now syscall.Timeval
	_ = syscall.Gettimeofday(&now) // it fails only for a bad address
	return time.Unix(now.Unix())
}
