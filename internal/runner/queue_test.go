package runner

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// order returns the order in which loops that alternate get specs. A spec such as b5 has the settings b, and takes
// five minutes.
func order(opts Options, loops int, ids string) string {
	opts.Specs = lo.Map(strings.Fields(ids), func(id string, _ int) framework.Spec {
		return framework.Spec{ID: id, Takes: time.Duration(id[1]-'0') * time.Minute, Settings: provider.Settings{Flags: map[string]string{id[:1]: ""}}}
	})
	q, running := &queue{pending: opts.plan(), racing: opts.RealTime && loops > 1, groups: map[int]string{}}, make([]string, loops)
	var taken []string
	for loop := 0; ; loop = (loop + 1) % loops {
		next, more := q.take(loop, running[loop])
		if !more {
			return strings.Join(taken, " ")
		}
		taken, running[loop] = append(taken, next.spec.ID), next.group
	}
}

func TestOrder(t *testing.T) {
	g, realTime := NewWithT(t), Options{RealTime: true}
	g.Expect(order(Options{}, 1, "a1 b1 a2 c1 b2 a3")).To(Equal("a1 a2 a3 b1 b2 c1"), "one restart for each group")
	g.Expect(order(Options{}, 2, "a1 a2 a3 a4 b1 b2")).To(Equal("a1 b1 a2 b2 a3 a4"), "a group for each cluster, and then they share")
	g.Expect(order(realTime, 1, "a1 b5 a9 b7")).To(Equal("a9 a1 b7 b5"))
	g.Expect(order(realTime, 2, "a1 a2 a9 a8 b7")).To(Equal("a9 a8 b7 a2 a1"), "a long spec is worth a restart")
	g.Expect(order(realTime, 2, "a9 a8 b7 a6")).To(Equal("a9 a8 a6 b7"), "a slightly longer one is not")
}

func TestTheSeedDecidesTheOrderOfRepeats(t *testing.T) {
	g := NewWithT(t)
	with := func(seed int64) string {
		return order(Options{Setup: report.Setup{Repeat: 2, Seed: &seed}}, 1, "a1 a2 a3 a4")
	}
	g.Expect(with(1)).To(And(Equal(with(1)), Not(Equal(with(2)))))
	g.Expect(strings.Fields(with(1))).To(ConsistOf("a1", "a1", "a2", "a2", "a3", "a3", "a4", "a4"))
}
