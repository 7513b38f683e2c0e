package invariant

import (
	"sort"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

// life is the changes of one object, oldest first. That of an object that never existed is empty.
type life[T client.Object] []history.Change[T]

// lives sorts changes by object, in order of appearance.
func lives[T client.Object](changes history.Changes[T]) []life[T] {
	return lo.Map(changes.ByObject(), func(changes history.Changes[T], _ int) life[T] { return life[T](changes) })
}

func (l life[T]) last() T { return lo.LastOrEmpty(l).Object }

// end is when the object was removed, or forever.
func (l life[T]) end() time.Time {
	if last := lo.LastOrEmpty(l); last.Gone {
		return last.At
	}
	return forever
}

// ever reports whether the object passed the test in any state.
func (l life[T]) ever(test func(T) bool) bool {
	return lo.SomeBy(l, func(change history.Change[T]) bool { return test(change.Object) })
}

// while is when the object existed and passed the test.
func (l life[T]) while(test func(T) bool) spans {
	var passing spans
	for i, change := range l {
		if change.Gone || !test(change.Object) {
			continue
		}
		to := forever
		if i+1 < len(l) {
			to = l[i+1].At
		}
		passing = append(passing, span{change.At, to})
	}
	return union(passing)
}

// onsets are the changes by which the object came to pass the test. Its first state is none, having no known cause.
func (l life[T]) onsets(test func(T) bool) life[T] {
	return lo.Filter(l, func(change history.Change[T], i int) bool {
		return i > 0 && test(change.Object) && !test(l[i-1].Object)
	})
}

// states are those that the object had at any time in a span, or at its end. One that ends before it begins has none.
func (l life[T]) states(during span) []T {
	if during.to.Before(during.from) {
		return nil
	}
	after := func(at time.Time) int { return sort.Search(len(l), func(i int) bool { return l[i].At.After(at) }) }
	return lo.FilterMap(l[max(after(during.from)-1, 0):after(during.to)], func(change history.Change[T], _ int) (T, bool) {
		return change.Object, !change.Gone
	})
}

// throughout reports whether the object had a state in a span, and passed the test in all that it had.
func (l life[T]) throughout(during span, test func(T) bool) bool {
	states := l.states(during)
	return len(states) > 0 && lo.EveryBy(states, test)
}

func not[T client.Object](test func(T) bool) func(T) bool {
	return func(object T) bool { return !test(object) }
}

// at is the state that the object had at a time, if it existed then.
func (l life[T]) at(moment time.Time) (T, bool) { return lo.Last(l.states(span{moment, moment})) }

// existing returns the objects as they were at a time.
func existing[T client.Object](all []life[T], at time.Time) []T {
	return lo.FilterMap(all, func(l life[T], _ int) (T, bool) { return l.at(at) })
}

// since is when the object first passed the test, or forever.
func (l life[T]) since(test func(T) bool) time.Time {
	if change, found := lo.Find(l, func(change history.Change[T]) bool { return test(change.Object) }); found {
		return change.At
	}
	return forever
}

// latest is the last state that the object had by a time, even if it was gone by then.
func (l life[T]) latest(moment time.Time) T {
	return l[max(sort.Search(len(l), func(i int) bool { return l[i].At.After(moment) })-1, 0)].Object
}
