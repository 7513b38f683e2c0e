package selection

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
)

var specs = []framework.Spec{
	{ID: "repair-01", Name: "replaces a silent node", Labels: []string{framework.Smoke}, Takes: 10 * time.Minute},
	{ID: "repair-02", Variant: "disk", Name: "replaces a full node", Labels: []string{framework.Smoke}},
	{ID: "repair-02", Variant: "disk-legacy", Name: "replaces a full node, in legacy mode"},
	{ID: "drift-01", Name: "follows the template"},
}

func keys(specs []framework.Spec) []string {
	return lo.Map(specs, func(s framework.Spec, _ int) string { return s.Key() })
}

func TestFilter(t *testing.T) {
	for _, c := range []struct {
		filter Filter
		want   []string
	}{
		{Filter{}, keys(specs)},
		{Filter{Suites: []string{"drift"}}, []string{"drift-01"}},
		{Filter{Focus: "^repair-02$"}, []string{"repair-02/disk", "repair-02/disk-legacy"}},
		{Filter{Focus: "^repair-02/disk$"}, []string{"repair-02/disk"}},
		{Filter{Focus: "^follows|silent node$"}, []string{"repair-01", "drift-01"}},
		{Filter{Labels: "smoke && !slow"}, []string{"repair-02/disk"}},
		{Filter{Suites: []string{"repair"}, Focus: "01", Labels: " "}, []string{"repair-01"}},
	} {
		t.Run(c.filter.String(), func(t *testing.T) {
			NewWithT(t).Expect(c.filter.Apply(specs)).To(WithTransform(keys, Equal(c.want)))
		})
	}
}

func TestABadFilterGivesTheChoices(t *testing.T) {
	for want, filter := range map[string]Filter{
		`unknown suite "repiar"; the suites are repair, drift`:                  {Suites: []string{"drift", "repiar"}},
		`(?s)not a regular expression.*missing closing.*repair-01 to repair-02`: {Focus: "("},
		`(?s)not a filter.*Unexpected EOF.*labels: drift, repair, slow, smo`:    {Labels: "smoke &&"},
		"(?s)no spec matches suite drift and focus `02`.*ids: +drift-01\n":      {Suites: []string{"drift"}, Focus: "02"},
	} {
		NewWithT(t).Expect(filter.Apply(specs)).Error().To(MatchError(And(MatchRegexp(want), Not(ContainSubstring("{{")))))
	}
}

func TestBadShards(t *testing.T) {
	g := NewWithT(t)
	for _, text := range []string{"0/2", "3/2", "1", "1/0", "-1/2", "a/b", "1/2/3", "/", "1.5/2"} {
		g.Expect(ParseShard(text)).Error().To(MatchError(ContainSubstring("such as 2/4")), text)
	}
	g.Expect(Shard{5, 1 << 40}.Of(specs)).Error().To(MatchError(ContainSubstring("fills at most 4")))
}

func TestShardsAreABalancedPartitionWhateverTheOrder(t *testing.T) {
	for seed := range uint64(200) {
		g, random := NewWithT(t), rand.New(rand.NewPCG(seed, 0))
		all := lo.Times(1+random.IntN(40), func(i int) framework.Spec {
			return framework.Spec{ID: fmt.Sprint("s-", i/2), Variant: fmt.Sprint(i % 2), Takes: time.Duration(random.IntN(8)) * time.Minute}
		})
		shuffled := slices.Clone(all)
		random.Shuffle(len(all), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		weight := func(s framework.Spec) time.Duration { return max(s.Takes, time.Second) }

		var seen []string
		var loads []time.Duration
		count := 1 + random.IntN(len(all))
		for i := range count {
			shard := Shard{i + 1, count}
			part := lo.Must(shard.Of(all))
			g.Expect(part).NotTo(BeEmpty(), "seed %d", seed)
			g.Expect(keys(lo.Must(shard.Of(shuffled)))).To(ConsistOf(keys(part)), "seed %d", seed)
			seen, loads = append(seen, keys(part)...), append(loads, lo.SumBy(part, weight))
		}
		g.Expect(seen).To(ConsistOf(keys(all)), "seed %d", seed)
		g.Expect(slices.Max(loads)-slices.Min(loads)).To(BeNumerically("<=", weight(longestFirst(all)[0])), "seed %d", seed)
		g.Expect(Digest(shuffled)).To(Equal(Digest(all)))
		g.Expect(Digest(all[1:])).NotTo(Equal(Digest(all)))
	}
}
