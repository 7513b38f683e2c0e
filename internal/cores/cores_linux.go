package cores

import (
	"golang.org/x/sys/unix"
)

// Allowed returns the cores on which this thread may run.
func Allowed() Set {
	var mask unix.CPUSet
	_ = unix.SchedGetaffinity(0, &mask) // which leaves it empty
	var allowed Set
	for core := 0; len(allowed) < mask.Count(); core++ {
		if mask.IsSet(core) {
			allowed = append(allowed, core)
		}
	}
	return allowed
}

// Confine keeps this thread, which must be locked, and the processes that it starts to the set. Only speed depends on
// it, so a refusal is no error.
func (s Set) Confine() (release func()) {
	if len(s) == 0 {
		return func() {}
	}
	before := Allowed()
	s.apply()
	return before.apply
}

func (s Set) apply() {
	var mask unix.CPUSet
	for _, core := range s {
		mask.Set(core)
	}
	_ = unix.SchedSetaffinity(0, &mask)
}
