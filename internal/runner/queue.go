package runner

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// restartWorth is how much shorter than the longest a spec may be, and still go first to spare a restart.
const restartWorth = time.Minute

// turn is one execution of a spec.
type turn struct {
	spec framework.Spec
	// index is its place in the report.
	index      int
	repetition int
	// seed is that of a run of this spec alone that makes the same choices.
	seed int64
	// settings are complete, and group is the same for equal settings.
	settings provider.Settings
	group    string
}

// workerSeed differs between specs, so that no two use the same names.
func (t turn) workerSeed() int64 {
	hash := fnv.New64a()
	fmt.Fprint(hash, t.seed, " ", t.spec.Key())
	return int64(hash.Sum64() >> 11) // exact in any reader of JSON
}

// plan lists the turns in the order in which they should start, were restarts free.
func (o Options) plan() []turn {
	seed := lo.FromPtr(o.Setup.Seed)
	var turns []turn
	for _, spec := range o.Specs {
		settings := o.complete(spec.Settings)
		for i := range max(o.Setup.Repeat, 1) {
			turns = append(turns, turn{
				spec: spec, index: len(turns), repetition: min(i+1, o.Setup.Repeat), seed: seed + int64(i),
				settings: settings, group: groupOf(settings),
			})
		}
	}
	switch {
	case o.Setup.Repeat > 0:
		rand.New(rand.NewPCG(uint64(seed), 0)).Shuffle(len(turns), func(i, j int) { turns[i], turns[j] = turns[j], turns[i] })
	case o.RealTime:
		slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(b.spec.Takes, a.spec.Takes) })
	}
	return turns
}

// queue hands turns to clusters so that their controllers restart seldom.
type queue struct {
	// racing is set when a long spec that started late would keep the other clusters waiting.
	racing bool

	mu      sync.Mutex
	pending []turn
	// groups has the group that each lane took last.
	groups map[int]string
}

func newQueue(turns []turn, racing bool) *queue {
	return &queue{pending: slices.Clone(turns), racing: racing, groups: map[int]string{}}
}

// take returns the first turn of the group that the lane's controller runs with; or else the first of a group that
// no other lane is working on; or else the first.
func (q *queue) take(lane int, running string) (turn, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pending) == 0 {
		return turn{}, false
	}
	delete(q.groups, lane)
	others := lo.Values(q.groups)
	urgent := func(t turn) bool { return !q.racing || t.spec.Takes >= q.pending[0].spec.Takes-restartWorth }

	i := slices.IndexFunc(q.pending, func(t turn) bool { return urgent(t) && t.group == running })
	if i < 0 && !q.racing {
		i = slices.IndexFunc(q.pending, func(t turn) bool { return !slices.Contains(others, t.group) })
	}
	i = max(i, 0)
	next := q.pending[i]
	q.pending = slices.Delete(q.pending, i, i+1)
	q.groups[lane] = next.group
	return next, true
}
