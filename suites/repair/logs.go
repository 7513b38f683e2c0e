package repair

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
)

var explainsMatch = framework.Spec{
	ID:       "repair-24",
	Name:     "logs at debug level which policy a node matches, and when it no longer does",
	Settings: provider.Settings{Flags: map[string]string{"log-level": "debug"}}, Since: "v1.15.0",
	Needs: needsOwnConditionAnd(provider.ShowsLog, provider.BoundsRepairDrain), MaxNodes: 1, Takes: time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		node := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]
		problem := steps.MakeUnhealthy(ctx, sim, node)
		verdicts := steps.Logged(sim, "repair policy")
		Eventually(ctx, verdicts).Should(WithTransform(lo.LastOrEmpty[string],
			MatchRegexp(`"matched repair policy".*"condition":"%s".*"action":"ReplaceNode".*"termination-grace-period":"%s"`, problem.Condition, problem.DrainBound)))

		problem.Lift(ctx)
		Eventually(ctx, verdicts).Should(WithTransform(lo.LastOrEmpty[string], ContainSubstring("no longer matches any repair policy")))
	},
}
