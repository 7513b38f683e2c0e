// Package match holds Gomega matchers for what specs see. Import it with a dot, as Gomega is.
package match

import "fmt"

// matcher judges a value of one type. Expected completes "Expected" and "Did not expect", and seen describes the value.
type matcher[T any] func(T) (matches bool, expected, seen string)

func (m matcher[T]) Match(actual any) (bool, error) {
	value, ok := actual.(T)
	if !ok {
		return false, fmt.Errorf("this matcher takes a %T, not a %T", value, actual)
	}
	matches, _, _ := m(value)
	return matches, nil
}

func (m matcher[T]) FailureMessage(actual any) string { return m.message("Expected", actual) }

func (m matcher[T]) NegatedFailureMessage(actual any) string {
	return m.message("Did not expect", actual)
}

func (m matcher[T]) message(verb string, actual any) string {
	value, _ := actual.(T)
	_, expected, seen := m(value)
	return fmt.Sprintf("%s %s, but %s", verb, expected, seen)
}
