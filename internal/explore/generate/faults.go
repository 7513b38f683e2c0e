package generate

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
)

func lasting(d time.Duration) metav1.Duration { return metav1.Duration{Duration: d} }

// inject also gives Karpenter work, most of the time, since a fault that meets none shows nothing.
func (g *generator) inject(spec fault.Spec, provoke bool) []cases.Step {
	if spec.Duration.Duration == 0 {
		spec.Duration = lasting(pick(g, 30*time.Second, time.Minute, 2*time.Minute))
	}
	name := g.freeName("", []string{"Fault"}, lo.KebabCase(string(spec.Type)))
	steps := []cases.Step{{Apply: manifest(&fault.Fault{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})}}
	if provoke && g.chance(0.8) {
		steps = append(steps, soonAfter(pick(g, g.scale, g.scale, g.driftPool, g.deleteRunning)())...)
	}
	return steps
}

// soonAfter gives a fault the time to take hold before the steps.
func soonAfter(steps []cases.Step) []cases.Step {
	for i := range steps {
		steps[i].At += 2 * time.Second
	}
	return steps
}

// nodeFault hits nodes that run.
func (g *generator) nodeFault() []cases.Step {
	spec := fault.Spec{Count: pick[int32](g, 1, 1, 2), Type: pick(g,
		fault.NotReady, fault.Silent, fault.DiskPressure, fault.NodeCondition, fault.NodeCondition, fault.Flapping,
		fault.Vanishes, fault.Interrupted, fault.Drifts, fault.SlowShutdown, fault.HostFails,
	)}
	switch spec.Type {
	case fault.NodeCondition:
		// The fake cloud's own conditions are tolerated for less than a minute.
		spec.Condition = fault.Condition{Type: pick[corev1.NodeConditionType](g, "KWOKUnhealthy", "KWOKRebootRequired"), Status: corev1.ConditionTrue}
		spec.ClearedByReboot, spec.Duration = g.chance(0.6), lasting(3*time.Minute)
	case fault.Flapping:
		spec.Period = lasting(20 * time.Second)
	case fault.SlowShutdown:
		spec.Delay = lasting(time.Minute)
	case fault.Drifts:
		spec.Duration = lasting(6 * time.Minute) // Karpenter asks every five
	case fault.NotReady, fault.Silent:
		if g.chance(0.25) {
			spec.Duration = lasting(12 * time.Minute) // until it is repaired
		}
	}
	return g.inject(spec, spec.Type == fault.SlowShutdown || g.chance(0.3))
}

// stuckVolumes drains nodes as well, since nothing else waits for a volume. Their instances end slowly, because one that
// is gone frees its volumes, too soon for a judge to tell which came first.
func (g *generator) stuckVolumes() []cases.Step {
	return slices.Concat(
		g.inject(fault.Spec{Type: fault.StuckVolume, Duration: lasting(2 * time.Minute)}, false),
		g.inject(fault.Spec{Type: fault.SlowShutdown, Duration: lasting(2 * time.Minute), Delay: lasting(20 * time.Second)}, false),
		soonAfter(pick(g, g.driftAll, g.deleteRunning)()),
	)
}

// cloudFault hits launches, and the provider's other calls.
func (g *generator) cloudFault() []cases.Step {
	spec := fault.Spec{Count: pick[int32](g, 1, 2, 4), Type: pick(g,
		fault.InsufficientCapacity, fault.InsufficientCapacity, fault.InsufficientCapacity, fault.APIError, fault.APIError, fault.APILatency,
		fault.LostCreateReply, fault.NeverRegisters, fault.RegistersLate, fault.NeverReady,
	)}
	switch spec.Type {
	case fault.InsufficientCapacity:
		spec.Offerings = pick(g, fault.Offerings{}, fault.Offerings{Zones: g.zones[:1]}, fault.Offerings{CapacityTypes: []string{karpv1.CapacityTypeSpot, karpv1.CapacityTypeReserved}})
		if spec.Remembered = g.chance(0.5); spec.Remembered {
			spec.Count = 0
		}
	case fault.APIError:
		spec.Methods = some(g, 2, fault.Create, fault.Delete, fault.Get, fault.List, fault.IsDrifted, fault.GetInstanceTypes)
		spec.Count *= pick[int32](g, 0, 1)
	case fault.APILatency:
		spec.Methods, spec.Delay = some(g, 2, fault.Create, fault.Delete, fault.List), lasting(pick(g, 5*time.Second, 25*time.Second))
	case fault.RegistersLate:
		spec.Delay = lasting(pick(g, 30*time.Second, 90*time.Second))
	case fault.NeverRegisters:
		if g.chance(0.25) {
			spec.Duration = lasting(16 * time.Minute) // until Karpenter gives up
		}
	}
	if pools := g.live("NodePool"); len(pools) > 1 && g.chance(0.5) {
		spec.Target.NodePool = pick(g, pools...).GetName()
	}
	return g.inject(spec, true)
}

// apiFault hits Karpenter's requests to Kubernetes.
func (g *generator) apiFault() []cases.Step {
	if g.chance(0.3) {
		return g.inject(fault.Spec{
			Type: pick(g, fault.StaleWatch, fault.BrokenWatch), Delay: lasting(pick(g, 5*time.Second, 20*time.Second)),
			Requests: fault.Watches(pick(g, "pods", "nodes", "nodeclaims", "nodepools")),
		}, true)
	}
	spec := g.atWrite(pick(g, "nodeclaims", "nodeclaims", "nodeclaims/status", "nodes", "nodes", "nodepools/status", "pods/eviction"), g.Int32N(4))
	if spec.Type == fault.RequestFails {
		spec.Count = pick[int32](g, 1, 3, 10)
	}
	return g.inject(spec, true)
}

// atWrite is a fault of one write to a resource, after so many have passed.
func (g *generator) atWrite(resource string, after int32) fault.Spec {
	spec := fault.Spec{Requests: fault.Writes(resource), After: after, Count: 1, Type: pick(g,
		fault.RequestFails, fault.RequestFails, fault.LostReply, fault.SlowRequest, fault.SlowReply, fault.CrashBeforeWrite, fault.CrashAfterWrite)}
	switch spec.Type {
	case fault.RequestFails:
		spec.Error = pick(g, fault.InternalError, fault.Conflict, fault.Denied)
	case fault.SlowRequest, fault.SlowReply:
		spec.Delay = lasting(pick(g, 3*time.Second, 20*time.Second))
	}
	return spec
}

// Disturb returns a spec's case with a fault at one of the writes that Karpenter made without it. Writes has their
// number for each resource, and must not be empty. Each resource has the same chance, or most would hit a status.
func Disturb(random *rand.Rand, spec cases.Case, writes map[string]int) cases.Case {
	g := newGenerator(random, spec)
	resource := pick(g, slices.Sorted(slices.Values(lo.Keys(writes)))...)
	after := int32(g.IntN(writes[resource])) //nolint:gosec // a spec makes few writes
	g.Objects = []cases.Object{manifest(&fault.Fault{ObjectMeta: metav1.ObjectMeta{Name: "disturbance"}, Spec: g.atWrite(resource, after)})}
	return g.Case
}
