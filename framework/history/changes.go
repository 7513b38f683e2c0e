package history

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Change is one state of an object.
type Change[T client.Object] struct {
	// At is when the change was seen.
	At     time.Time
	Object T
	// Gone is set on the last change of an object that was removed.
	Gone bool

	order int
}

// Moment is the change as a point in time, with a description for failure messages.
func (c Change[T]) Moment(what string) Moment {
	moment := At(what, c.At)
	moment.watch, moment.order = kindOf(c.Object), c.order
	return moment
}

// Changes are the changes of one kind of object, oldest first.
type Changes[T client.Object] []Change[T]

// Named keeps the changes of objects with that name.
func (c Changes[T]) Named(name string) Changes[T] {
	return c.Where(func(object T) bool { return object.GetName() == name })
}

// Labelled keeps the changes of objects that have that label.
func (c Changes[T]) Labelled(key, value string) Changes[T] {
	return c.Where(func(object T) bool { return object.GetLabels()[key] == value })
}

// Where keeps all changes of the objects that passed the test in any of their states.
func (c Changes[T]) Where(test func(T) bool) Changes[T] {
	passed := map[types.UID]bool{}
	for _, change := range c {
		if test(change.Object) {
			passed[change.Object.GetUID()] = true
		}
	}
	return lo.Filter(c, func(change Change[T], _ int) bool { return passed[change.Object.GetUID()] })
}

// Since keeps the changes from a moment on, and none if it has not happened.
func (c Changes[T]) Since(moment Moment) Changes[T] {
	return lo.Filter(c, func(change Change[T], _ int) bool { return change.Moment("").reached(moment) })
}

// Until keeps the changes before a moment, and all if it has not happened.
func (c Changes[T]) Until(moment Moment) Changes[T] {
	return lo.Filter(c, func(change Change[T], _ int) bool { return !change.Moment("").reached(moment) })
}

// First is when an object first passed the test.
func (c Changes[T]) First(what string, test func(T) bool) Moment {
	return c.first(what, func(change Change[T]) bool { return test(change.Object) })
}

func (c Changes[T]) first(what string, test func(Change[T]) bool) Moment {
	if i := slices.IndexFunc(c, test); i >= 0 {
		return c[i].Moment(what)
	}
	return Moment{What: what}
}

// Onsets are all the moments at which an object passed the test and had not in its state before.
func (c Changes[T]) Onsets(what string, test func(T) bool) []Moment {
	var onsets []Moment
	passing := map[types.UID]bool{}
	for _, change := range c {
		uid, passes := change.Object.GetUID(), test(change.Object)
		if passes && !passing[uid] {
			onsets = append(onsets, change.Moment(what))
		}
		passing[uid] = passes
	}
	return onsets
}

// Deleted is when an object was first marked for deletion, or removed outright.
func (c Changes[T]) Deleted(what string) Moment {
	return c.first(what, func(change Change[T]) bool { return change.Gone || Deleting(change.Object) })
}

// Gone is when the last object was removed. It has not happened while one exists, or if none ever did.
func (c Changes[T]) Gone(what string) Moment {
	if len(c) == 0 || len(c.Current()) > 0 {
		return Moment{What: what}
	}
	return c[len(c)-1].Moment(what)
}

// Last is the object of the latest change, or nil.
func (c Changes[T]) Last() T { return lo.LastOrEmpty(c).Object }

// Current returns the objects that exist after these changes, in order of appearance.
func (c Changes[T]) Current() []T {
	return lo.FilterMap(c.latest(), func(change Change[T], _ int) (T, bool) { return change.Object, !change.Gone })
}

// Ever returns the last state of every object, removed ones too, in order of appearance.
func (c Changes[T]) Ever() []T {
	return lo.Map(c.latest(), func(change Change[T], _ int) T { return change.Object })
}

// ByObject sorts the changes by object, in order of appearance. An object that is made again under its name is another.
func (c Changes[T]) ByObject() []Changes[T] {
	return lo.PartitionBy(c, func(change Change[T]) types.UID { return change.Object.GetUID() })
}

func (c Changes[T]) latest() Changes[T] {
	var latest Changes[T]
	place := map[types.UID]int{}
	for _, change := range c {
		if i, seen := place[change.Object.GetUID()]; seen {
			latest[i] = change
		} else {
			place[change.Object.GetUID()] = len(latest)
			latest = append(latest, change)
		}
	}
	return latest
}

// Most is the largest number of objects that passed the test at once.
func (c Changes[T]) Most(test func(T) bool) int { return lo.Max(c.Counts(test)) }

// Fewest is the smallest number of objects that passed the test at once, from a moment on.
func (c Changes[T]) Fewest(test func(T) bool, from Moment) int {
	return lo.Min(c.Counts(test)[len(c.Until(from)):])
}

// Counts gives the number of objects that pass the test at the start, and after each change.
func (c Changes[T]) Counts(test func(T) bool) []int {
	counts := make([]int, 1, len(c)+1)
	passing := map[types.UID]bool{}
	for _, change := range c {
		if !change.Gone && test(change.Object) {
			passing[change.Object.GetUID()] = true
		} else {
			delete(passing, change.Object.GetUID())
		}
		counts = append(counts, len(passing))
	}
	return counts
}
