//go:build !linux

package proc

// AllowedCores is empty, since only Linux lets a thread choose its cores.
func AllowedCores() Cores { return nil }

// Confine does nothing.
func (Cores) Confine() (release func()) { return func() {} }
