package suites

import (
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
)

func TestRunRefusesBadOptions(t *testing.T) {
	body := func(ginkgo.SpecContext, *framework.Sandbox) {}
	for want, options := range map[string]Options{
		"never assumed":     {},
		"no spec matches":   {Focus: "nothing-at-all"},
		"two specs drift-0": {Extra: []framework.Spec{{ID: "drift-02", Body: body}}},
		"needs an ID":       {Extra: []framework.Spec{{ID: "my spec", Body: body}}},
		"has no Body":       {Extra: []framework.Spec{{ID: "acme-01"}}},
	} {
		_, err := run(t, provider.Provider{}, options)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}

func TestTheTimeoutMustLeaveTimeToCleanUp(t *testing.T) {
	g := NewWithT(t)
	specs := []framework.Spec{{Takes: 10 * time.Minute}, {Takes: time.Hour, Needs: []provider.Capability{provider.Spot}}}
	g.Expect(lastMoment(time.Now().Add(20*time.Minute), specs, selection.Rules{})).Error().To(MatchError(ContainSubstring("go test -timeout=23m")))
	deadline := time.Now().Add(22 * time.Minute)
	g.Expect(lastMoment(deadline, specs, selection.Rules{})).To(Equal(deadline.Add(-6 * time.Minute)))
}
