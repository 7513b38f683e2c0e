// Package match holds Gomega matchers for what specs see. Import it with a dot, as Gomega is.
package match

import (
	"fmt"

	"github.com/onsi/gomega/types"
)

// matcher judges a value of one type, and says in words what it expected and what it saw.
type matcher[T any] struct {
	// judge returns whether the value matches, and a description of the value.
	judge func(T) (matches bool, seen string)
	// expected completes "Expected" and "Did not expect".
	expected func(T) string
}

var _ types.GomegaMatcher = matcher[int]{}

func (m matcher[T]) Match(actual any) (bool, error) {
	value, ok := actual.(T)
	if !ok {
		return false, fmt.Errorf("this matcher takes a %T, not a %T", value, actual)
	}
	matches, _ := m.judge(value)
	return matches, nil
}

func (m matcher[T]) FailureMessage(actual any) string { return m.message("Expected", actual) }

func (m matcher[T]) NegatedFailureMessage(actual any) string {
	return m.message("Did not expect", actual)
}

func (m matcher[T]) message(verb string, actual any) string {
	value, _ := actual.(T)
	_, seen := m.judge(value)
	return fmt.Sprintf("%s %s, but %s", verb, m.expected(value), seen)
}
