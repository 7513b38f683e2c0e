//go:build !linux

package cores

// Allowed is empty, since only Linux lets a thread choose its cores.
func Allowed() Set { return nil }

// Confine does nothing.
func (Set) Confine() (release func()) { return func() {} }
