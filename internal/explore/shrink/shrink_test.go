package shrink

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/generate"
)

// hasBug stands for a bug that takes a pool, and a Deployment that spreads with minDomains.
func hasBug(c cases.Case) bool {
	c.Steps = nil
	return c.Has("NodePool") && c.Has("Deployment.spec.template.spec.topologySpreadConstraints.minDomains")
}

func withBug(n int) (found []cases.Case) {
	for seed := uint64(0); len(found) < n; seed++ {
		if c := generate.New(rand.New(rand.NewPCG(seed, 0))); hasBug(c) {
			found = append(found, c)
		}
	}
	return found
}

func TestOnlyWhatTheBugNeedsIsLeft(t *testing.T) {
	g := NewWithT(t)
	for _, c := range withBug(10) {
		runs := 0
		small, err := Shrink(c, func(c cases.Case) (bool, error) { runs++; return hasBug(c), nil })
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(hasBug(small)).To(BeTrue())
		g.Expect(lo.Map(small.Objects, func(o cases.Object, _ int) string { return o.GetKind() })).
			To(Or(ConsistOf("KWOKNodeClass", "NodePool", "Deployment"), ConsistOf("KWOKNodeClass", "NodePool", "Deployment", "Namespace")))
		g.Expect(small.Steps).To(BeEmpty())
		g.Expect(small.FeatureGates).To(BeEmpty())
		g.Expect(small.Has("Deployment.spec.replicas=1")).To(BeTrue())
		g.Expect(lo.Filter([]string{"affinity", "requirements.key", "tolerations", "budgets"}, func(field string, _ int) bool { return small.Has(field) })).To(BeEmpty())
		g.Expect(runs).To(BeNumerically("<", 50))
	}
}

func TestAnObjectThatNeedNotComeLateIsNoStep(t *testing.T) {
	g, c := NewWithT(t), withBug(1)[0]
	late, early := lo.FilterReject(c.Objects, func(o cases.Object, _ int) bool { return o.GetKind() == "Deployment" })
	c.Objects, c.Steps = early, lo.Map(late, func(o cases.Object, _ int) cases.Step { return cases.Step{At: time.Minute, Apply: o} })
	small, err := Shrink(c, func(c cases.Case) (bool, error) { return hasBug(cases.Case{Objects: c.Applied()}), nil })
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(small.Steps).To(BeEmpty())
	g.Expect(hasBug(small)).To(BeTrue())
}

func TestWhatWasGainedIsKeptWhenShrinkingIsStopped(t *testing.T) {
	g, c, stopped := NewWithT(t), withBug(1)[0], errors.New("stopped")
	var last *cases.Case
	small, err := Shrink(c, func(c cases.Case) (bool, error) {
		if last != nil {
			return false, stopped
		} else if hasBug(c) {
			last = &c
		}
		return hasBug(c), nil
	})
	g.Expect(err).To(MatchError(stopped))
	g.Expect(small).To(Equal(*last))
}
