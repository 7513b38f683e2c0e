package selection

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// Shard is part Index, counted from 1, of a selection that is split Count ways.
type Shard struct{ Index, Count int }

// ParseShard reads "i/n". The empty string is the whole selection.
func ParseShard(text string) (Shard, error) {
	first, second, _ := strings.Cut(cmp.Or(text, "1/1"), "/")
	index, indexErr := strconv.Atoi(strings.TrimSpace(first))
	count, countErr := strconv.Atoi(strings.TrimSpace(second))
	if indexErr != nil || countErr != nil || index < 1 || index > count {
		return Shard{}, fmt.Errorf("the shard %q is not i/n with i from 1 to n, such as 2/4", text)
	}
	return Shard{Index: index, Count: count}, nil
}

// Of returns the shard's specs in their order. Every machine works out the same split, in which each spec is in
// one shard, and the expected durations of two shards differ by no more than the longest spec's.
func (s Shard) Of(specs []framework.Spec) ([]framework.Spec, error) {
	if s.Index > len(specs) {
		return nil, fmt.Errorf("shard %d/%d is empty; this selection fills at most %d", s.Index, s.Count, len(specs))
	}
	loads := make([]time.Duration, min(s.Count, len(specs)))
	mine := map[string]bool{}
	for _, spec := range longestFirst(specs) {
		lightest := slices.Index(loads, slices.Min(loads))
		loads[lightest] += max(spec.Takes, time.Second)
		mine[spec.Key()] = lightest == s.Index-1
	}
	return lo.Filter(specs, func(spec framework.Spec, _ int) bool { return mine[spec.Key()] }), nil
}

func longestFirst(specs []framework.Spec) []framework.Spec {
	return slices.SortedFunc(slices.Values(specs), func(a, b framework.Spec) int {
		return cmp.Or(cmp.Compare(b.Takes, a.Takes), cmp.Compare(a.Key(), b.Key()))
	})
}
