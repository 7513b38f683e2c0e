package devices

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
)

var explainsAllocation = framework.Spec{
	ID:       "devices-28",
	Name:     "logs at debug level which devices it plans for, sees allocated and sees freed",
	Settings: provider.Settings{Flags: map[string]string{"log-level": "debug"}},
	Needs:    []provider.Capability{provider.ShowsLog}, MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		s := ladder.ready(ctx, sim)
		web := sim.Deploy(ctx, s.Pool, s.template(ctx, one))
		web.AwaitReady(ctx)
		tracked := steps.Logged(sim, "updated tracked devices for claim")
		Expect(steps.Logged(sim, "allocated devices")(ctx)).To(ContainElement(ContainSubstring(`"%s":["virtual/%s/`, sim.Provider.Sizes.Small, driver)))
		Eventually(ctx, tracked).Should(ContainElement(ContainSubstring(`"added":["%s/`, driver)))

		steps.Vacate(ctx, sim, web)
		Eventually(ctx, tracked).Should(ContainElement(ContainSubstring(`"removed":["%s/`, driver)))
	},
}
