package apiserver

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/repairmode"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

// chore is a duty whose writes are refused one after another, and none may be skipped. Faults that hit by chance seldom meet these.
type chore struct {
	// spec has all but the ID and the body.
	spec framework.Spec
	// writes are those that it cannot do without, in order.
	writes []fault.Requests
	// timer is how long Karpenter waits before the first.
	timer time.Duration
	// prepare returns what gives Karpenter the duty, and when that is done.
	prepare func(context.Context, *framework.Sandbox) (begin func(), done func() history.Moment)
}

// refusedFor is long enough for Karpenter's quick retries to run out.
const refusedFor = 20 * time.Second

var (
	deleteClaim   = write(fault.VerbDelete, "nodeclaims", "")
	setDeadline   = write(fault.VerbPatch, "nodeclaims", karpv1.NodeClaimTerminationTimestampAnnotationKey)
	taintNode     = write(fault.VerbPatch, "nodes", karpv1.DisruptedTaintKey)
	markUnhealthy = write(fault.VerbPatch, "nodepools/status", `"False"`)

	staticPools = provider.Settings{FeatureGates: map[string]bool{"StaticCapacity": true}}
)

func choreSpecs() []framework.Spec {
	return lo.Map([]chore{
		launchTimeout, registrationTimeout, shortage, collection, scaleDown, staticDrift, forcedDrain, reboot,
		repairing(repairmode.Default, "repair", "repairs a node", taintNode, setDeadline, deleteClaim),
		repairing(repairmode.Legacy, "legacy-repair", "repairs a node in legacy mode", setDeadline, deleteClaim),
	}, func(c chore, _ int) framework.Spec {
		spec := c.spec
		spec.ID, spec.Name = "apiserver-15", spec.Name+", though each of its writes first conflicts and then fails for a while"
		spec.Needs = append(needs(fault.Spec{Type: fault.RequestFails}), spec.Needs...)
		spec.Takes, spec.Body = c.timer+time.Duration(2+len(c.writes))*time.Minute, c.body
		return spec
	})
}

func (c chore) body(ctx SpecContext, sim *framework.Sandbox) {
	// The older of two faults hits first.
	refuse := func(requests fault.Requests) *framework.Injection {
		By(fmt.Sprintf("refusing to %s %s %s", requests.Verbs[0], requests.Resources[0], requests.Containing))
		sim.Inject(ctx, fault.Spec{Type: fault.RequestFails, Requests: requests, Error: fault.Conflict, Count: 1})
		return sim.Inject(ctx, fault.Spec{Type: fault.RequestFails, Requests: requests})
	}
	begin, done := c.prepare(ctx, sim)
	refusal := refuse(c.writes[0])
	begin()
	var lifted history.Moment
	for i := range c.writes {
		sim.Await(ctx, refusal.Onset, lo.Ternary(i == 0, c.timer, 0)+longestBackoff+sim.Timeouts.Provision)
		over, next := refusal, done
		if i+1 < len(c.writes) {
			refusal = refuse(c.writes[i+1])
			next = refusal.Onset
		}
		sim.Never(ctx, refusedFor, next, done)
		lifted = over.Lift(ctx)
	}
	sim.AwaitDue(ctx, done, lifted, 0, longestBackoff)
}

// nthDeleted is when so many of a pool's NodeClaims had been deleted.
func nthDeleted(pool *framework.Pool, n int) func() history.Moment {
	return func() history.Moment {
		what := fmt.Sprintf("NodeClaim %d of %s was deleted", n, pool.Name)
		return lo.NthOr(pool.Claims().Onsets(what, history.Deleting), n-1, history.Moment{What: what})
	}
}

// The second failure in a row makes a pool's registration unhealthy.
var launchTimeout = chore{
	spec: framework.Spec{
		Variant: "launch-timeout", Name: "gives up a second NodeClaim that does not launch",
		Needs: []provider.Capability{provider.Injects(fault.APIError)}, Since: "v1.8.0", MaxNodes: 2,
	},
	writes: []fault.Requests{markUnhealthy, deleteClaim}, timer: 2 * (timing.LaunchTimeout + longestBackoff),
	prepare: func(ctx context.Context, sim *framework.Sandbox) (func(), func() history.Moment) {
		sim.Inject(ctx, fault.Spec{Type: fault.APIError, Methods: []fault.Method{fault.Create}})
		pool := sim.NodePool(ctx)
		return func() { sim.Deploy(ctx, pool) }, nthDeleted(pool, 2)
	},
}

var registrationTimeout = chore{
	spec: framework.Spec{
		Variant: "registration-timeout", Name: "gives up a second NodeClaim that does not register",
		Needs: steps.HoldByFault.Needs, Since: "v1.8.0", MaxNodes: 4,
	},
	writes: []fault.Requests{markUnhealthy, deleteClaim}, timer: timing.RegistrationTimeout,
	prepare: func(ctx context.Context, sim *framework.Sandbox) (func(), func() history.Moment) {
		steps.HoldByFault.Begin(ctx, sim)
		pool := sim.NodePool(ctx)
		web := sim.Deploy(ctx, pool, workload.OnePerNode())
		// Two timeouts at once could each count as the first.
		sim.Never(ctx, timing.SeveralPasses, pool.Nth(ctx, 1, sim.Timeouts.Provision).Registered)
		return func() { web.Scale(ctx, 2) }, nthDeleted(pool, 2)
	},
}

var shortage = chore{
	spec: framework.Spec{
		Variant: "shortage", Name: "gives up a NodeClaim for which the cloud has no capacity",
		Needs: []provider.Capability{provider.Injects(fault.InsufficientCapacity)}, MaxNodes: 2,
	},
	writes: []fault.Requests{deleteClaim},
	prepare: func(ctx context.Context, sim *framework.Sandbox) (func(), func() history.Moment) {
		sim.Inject(ctx, fault.Spec{Type: fault.InsufficientCapacity})
		pool := sim.NodePool(ctx)
		return func() { sim.Deploy(ctx, pool) }, nthDeleted(pool, 1)
	},
}

var collection = chore{
	spec: framework.Spec{
		Variant: "collection", Name: "collects the NodeClaim of a lost instance",
		Needs: []provider.Capability{provider.Injects(fault.Vanishes)}, MaxNodes: 2,
	},
	writes: []fault.Requests{deleteClaim}, timer: timing.GarbageCollection,
	prepare: func(ctx context.Context, sim *framework.Sandbox) (func(), func() history.Moment) {
		node := oneNode(ctx, sim).old[0]
		sim.Annotate(ctx, node.Node(), karpv1.DoNotRepairAnnotationKey, "true")
		return func() { sim.Inject(ctx, fault.Spec{Type: fault.Vanishes}, node) }, node.Deleted
	},
}

var scaleDown = chore{
	spec:   framework.Spec{Variant: "scale-down", Name: "scales a static pool down", Settings: staticPools, Since: "v1.8.0", MaxNodes: 1},
	writes: []fault.Requests{deleteClaim},
	prepare: func(ctx context.Context, sim *framework.Sandbox) (func(), func() history.Moment) {
		pool := sim.NodePool(ctx, nodepool.Replicas(1))
		return func() { pool.Edit(ctx, nodepool.Replicas(0)) }, steps.AwaitNodes(ctx, sim, pool, 1)[0].Deleted
	},
}

// Each attempt takes the pool's one free slot, and must give it back.
var staticDrift = chore{
	spec: framework.Spec{
		Variant: "static-drift", Name: "launches the replacement of a static node into the last free slot",
		Settings: staticPools, Since: "v1.15.0", MaxNodes: 2,
	},
	writes: []fault.Requests{taintNode},
	prepare: func(ctx context.Context, sim *framework.Sandbox) (func(), func() history.Moment) {
		pool := sim.NodePool(ctx, nodepool.Replicas(1), nodepool.Limit("nodes", "2"))
		steps.AwaitNodes(ctx, sim, pool, 1)
		return func() { pool.Drift(ctx) }, steps.Created(pool, 2)
	},
}

var forcedDrain = chore{
	spec:   framework.Spec{Variant: "forced-drain", Name: "forces a protected pod out at its node's deadline", MaxNodes: 2},
	writes: []fault.Requests{setDeadline, write(fault.VerbDelete, "pods", "")}, timer: time.Minute,
	prepare: func(ctx context.Context, sim *framework.Sandbox) (func(), func() history.Moment) {
		// The pod's turn comes after a minute, long before the node's end.
		pool := sim.NodePool(ctx, nodepool.TerminationGracePeriod(5*time.Minute))
		node := sim.Deploy(ctx, pool, workload.DoNotDisrupt(), workload.Grace(4*time.Minute)).AwaitReady(ctx)[0]
		return func() { sim.Delete(ctx, node.Claim()) }, steps.PodDeleted(node)
	},
}

func repairing(mode repairmode.Mode, variant, name string, writes ...fault.Requests) chore {
	return chore{
		spec:   mode.Only(framework.Spec{Variant: variant, Name: name, Needs: steps.NeedsUnhealthy, MaxNodes: 2}),
		writes: writes,
		prepare: func(ctx context.Context, sim *framework.Sandbox) (func(), func() history.Moment) {
			node := oneNode(ctx, sim).old[0]
			return func() { steps.MakeUnhealthy(ctx, sim, node) }, node.Deleted
		},
	}
}

var reboot = chore{
	spec: repairmode.Default.Only(framework.Spec{
		Variant: "reboot", Name: "sees a reboot through", MaxNodes: 2,
		Needs: []provider.Capability{provider.Reboots, provider.BoundsRebootDrain, provider.Injects(fault.NodeCondition)},
	}),
	writes: []fault.Requests{
		write(fault.VerbPatch, "nodeclaims", karpv1.RebootTerminationGracePeriodAnnotationKey),
		write(fault.VerbPatch, "nodeclaims/status", karpv1.RebootReasonRequested),
		write(fault.VerbPatch, "nodes", karpv1.RebootingTaintKey),
		write(fault.VerbPatch, "nodeclaims", karpv1.RebootPreBootIDAnnotationKey),
		write(fault.VerbPatch, "nodeclaims/status", karpv1.RebootReasonIssued),
		write(fault.VerbPatch, "nodes", karpv1.NodeInitializedLabelKey+`":null`),
		write(fault.VerbPatch, "nodes", `"taints"`),
		write(fault.VerbPatch, "nodeclaims/status", karpv1.RebootReasonSucceeded),
	},
	prepare: func(ctx context.Context, sim *framework.Sandbox) (func(), func() history.Moment) {
		node := sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)[0]
		policy, _ := sim.Provider.OwnRepair(true)
		problem := fault.Causing(policy.Condition, policy.Status)
		problem.Condition.Reason, problem.ClearedByReboot = policy.Reason, true
		return func() { sim.Inject(ctx, problem, node) }, func() history.Moment {
			return node.ClaimChanges().First("the reboot succeeded", func(claim *karpv1.NodeClaim) bool {
				return history.ClaimCondition(claim, karpv1.ConditionTypeRebooting).Reason == karpv1.RebootReasonSucceeded
			})
		}
	},
}
