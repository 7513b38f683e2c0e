package metrics

import (
	"time"

	. "github.com/onsi/ginkgo/v2"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

var idleLoop = framework.Spec{
	ID:    "metrics-08",
	Name:  "looks for nodes to disrupt every ten seconds while it finds none",
	Takes: 2 * time.Minute,
	Body: func(ctx SpecContext, sim *framework.Sandbox) {
		steps.ExpectPace(ctx, sim, timing.DisruptionLoop, "voluntary_disruption_decision_evaluation_duration_seconds", labels{"reason": "empty"})
	},
}
