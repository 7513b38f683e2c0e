package steps

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Hold is a way to keep the sandbox's NodeClaims from registering.
type Hold struct {
	// Phrase ends a spec's Name.
	Phrase string
	Needs  []provider.Capability
	// Lag is how much later than its timer Karpenter may act on a NodeClaim that is held.
	Lag   time.Duration
	Begin func(context.Context, *framework.Sandbox) (lift func(context.Context))
}

// HoldByFault has the cloud withhold the Nodes.
var HoldByFault = Hold{
	Needs: []provider.Capability{provider.Injects(fault.NeverRegisters)},
	Begin: func(ctx context.Context, sim *framework.Sandbox) func(context.Context) {
		GinkgoHelper()
		injection := sim.Inject(ctx, fault.Spec{Type: fault.NeverRegisters})
		return func(ctx context.Context) { injection.Lift(ctx) }
	},
}

// HoldByAdmission works on any cloud. Where Nodes join without labels, it is Karpenter's own write that is refused,
// and Karpenter then backs off for up to a minute.
var HoldByAdmission = Hold{
	Phrase: ", because an admission policy refuses it",
	Lag:    time.Minute,
	Begin: func(ctx context.Context, sim *framework.Sandbox) func(context.Context) {
		GinkgoHelper()
		return sim.BlockRegistration(ctx)
	},
}
