package requirement_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/rules/requirement"
)

func set(text string) (s requirement.Set) {
	for one := range strings.SplitSeq(text, ",") {
		words := strings.Fields(one)
		s = append(s, corev1.NodeSelectorRequirement{Key: words[0], Operator: corev1.NodeSelectorOperator(words[1]), Values: words[2:]})
	}
	return s
}

func TestConflict(t *testing.T) {
	for _, c := range []struct {
		theirs, wanted string
		conflict       bool
	}{
		{"a In x y", "a In y z", false},
		{"a In x", "b In y", false},
		{"a In x", "a In y", true},
		{"a In x", "a In unheard-of", false},
		{"a In x", "a NotIn x", true},
		{"a NotIn x", "a NotIn y", false},
		{"a NotIn x", "a DoesNotExist", false},
		{"a Exists", "a DoesNotExist", true},
		{"a DoesNotExist", "a In x", true},
		{"a Gt 2", "a Lt 4", false},
		{"a Gt 2", "a Lte 2", true},
		{"a Gte 2", "a In x", true},
		{"a In x", "a In y, a In z", false},
	} {
		conflicts := set(c.theirs).Conflict(set(c.wanted)) != ""
		NewWithT(t).Expect(conflicts).To(Equal(c.conflict), "%s against %s", c.wanted, c.theirs)
	}
	NewWithT(t).Expect(set("a In x").Conflict(set("a In y"))).To(Equal("it needs a In [y], and the provider's NodePool requires a In [x]"))
}
