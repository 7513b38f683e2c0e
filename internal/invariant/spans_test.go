package invariant

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/samber/lo"
)

func TestSpansAgreeWithLookingAtEachSecond(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	second := func(n int) time.Time { return time.Unix(int64(n), 0) }
	some := func() spans {
		return lo.Times(random.IntN(5), func(int) span { return span{second(random.IntN(30)), second(random.IntN(30))} })
	}
	for range 300 {
		a, b := some(), some()
		var sum tally
		sum.add(union(a), 1)
		sum.add(union(b), 2)
		for n := range 31 {
			at := second(n)
			covers := func(s span) bool { return !at.Before(s.from) && at.Before(s.to) }
			inA, inB := lo.SomeBy(a, covers), lo.SomeBy(b, covers)
			if union(a, b).contain(at) != (inA || inB) || union(a).and(union(b)).contain(at) != (inA && inB) ||
				sum.at(at) != int64(lo.Count([]bool{inA, inB, inB}, true)) {
				t.Fatalf("wrong at second %d for %v and %v", n, a, b)
			}
		}
	}
}
