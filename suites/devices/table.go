package devices

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/placement"
	"github.com/karpenter-sawhorse/sawhorse/suites/timing"
)

const (
	anySize = "small, medium, large"
	// unsatisfiable is all that Karpenter says of a claim that is valid and cannot be met.
	unsatisfiable = "no instance type can satisfy the allocation"
	// anotherPass is long enough for Karpenter to examine a pending pod again.
	anotherPass = timing.PodRecheck + 4*timing.BatchIdle
)

// row is a case of a table: a layout, pods that arrive in it together, and what must come of that.
type row struct {
	name string
	layout
	// running are pods that have their nodes before the others arrive.
	running, arriving []pod
	// launches has what each NodeClaim for the arriving pods allows, such as "medium, large" or "large in B".
	launches []string
	// refused is how many of them stay pending. Karpenter must say why, in these words if there are any.
	refused int
	because string
}

func launches(allowed ...string) []string { return allowed }

// table returns a spec that tries all its rows at once, each in a pool of its own.
func table(id, name string, rows ...row) framework.Spec {
	spec := framework.Spec{
		ID: id, Name: name, Takes: 2 * time.Minute,
		Needs:    []provider.Capability{provider.Injects(fault.RegistersLate), provider.ThreeZones},
		MaxNodes: lo.SumBy(rows, func(r row) int { return len(r.running) + len(r.launches) }),
	}
	spec.Body = func(ctx SpecContext, sim *framework.Sandbox) { expectAsStated(ctx, sim, play(ctx, sim, rows)...) }
	return spec
}

// trial is a row that is being tried.
type trial struct {
	row
	*site
	before []history.Machine
	pods   []*framework.Workload
}

func play(ctx context.Context, sim *framework.Sandbox, rows []row) []*trial {
	GinkgoHelper()
	trials := setUp(ctx, sim, rows)
	arrive(ctx, sim, trials)
	return trials
}

// setUp builds the rows' layouts, and waits for the pods that are to be running there.
func setUp(ctx context.Context, sim *framework.Sandbox, rows []row) []*trial {
	GinkgoHelper()
	trials := lo.Map(rows, func(r row, _ int) *trial { return &trial{row: r, site: r.build(ctx, sim)} })
	for _, t := range trials {
		t.awaitReady(ctx)
	}
	start(ctx, trials, func(t *trial) []pod { return t.running })
	for _, t := range trials {
		for _, running := range t.pods {
			running.AwaitReady(ctx)
		}
		t.before = t.EverLaunched()
	}
	return trials
}

func arrive(ctx context.Context, sim *framework.Sandbox, trials []*trial) {
	GinkgoHelper()
	By("adding the pods, whose nodes are slow enough for Karpenter to plan for them twice")
	sim.Inject(ctx, fault.Spec{Type: fault.RegistersLate, Delay: metav1.Duration{Duration: anotherPass}})
	start(ctx, trials, func(t *trial) []pod { return t.arriving })
}

func start(ctx context.Context, trials []*trial, which func(*trial) []pod) {
	GinkgoHelper()
	// The claims come first, so that the pods arrive within one batch.
	prepared := lo.Map(trials, func(t *trial, _ int) [][]workload.Option { return t.prepare(ctx, which(t)) })
	for i, t := range trials {
		t.pods = lo.Map(prepared[i], func(options []workload.Option, _ int) *framework.Workload { return t.sim.Pod(ctx, t.Pool, options...) })
	}
}

func (s *site) awaitReady(ctx context.Context) {
	GinkgoHelper()
	s.sim.Eventually(ctx, s.Get).Within(s.sim.Timeouts.Provision).Should(HaveCondition("Ready", metav1.ConditionTrue))
}

// expectAsStated waits for the outcomes that the rows state, and expects them to last.
func expectAsStated(ctx context.Context, sim *framework.Sandbox, trials ...*trial) {
	GinkgoHelper()
	differences := func() []string { return lo.FlatMap(trials, func(t *trial, _ int) []string { return t.differences() }) }
	sim.Eventually(ctx, differences).Within(sim.Timeouts.Provision).Should(BeEmpty())
	sim.Consistently(ctx, differences).Within(anotherPass).Should(BeEmpty())
}

// differences says how the outcome so far differs from what the row states.
func (t *trial) differences() (found []string) {
	note := func(format string, values ...any) { found = append(found, t.name+": "+fmt.Sprintf(format, values...)) }
	launched := t.EverLaunched()[len(t.before):]
	if allowed := lo.Map(launched, func(m history.Machine, _ int) string { return t.allowed(m) }); !lo.ElementsMatch(allowed, t.launches) {
		note("the NodeClaims allow %q, and should allow %q", allowed, t.launches)
	}
	for _, machine := range launched {
		if !machine.Initialized().Happened() {
			note("%s is not initialized", machine)
		}
	}
	if pending := t.pending(); pending != t.refused {
		note("%d pods are pending, and %d should be", pending, t.refused)
	}
	refusals := history.Events(lo.FlatMap(t.pods, func(w *framework.Workload, _ int) []history.Change[*corev1.Event] { return w.Events() })).Saying("FailedScheduling")
	if t.refused == 0 && len(refusals) > 0 {
		note("Karpenter refused a pod")
	}
	if because := lo.CoalesceOrEmpty(t.because, unsatisfiable); t.refused > 0 && len(refusals.Saying("FailedScheduling", because)) == 0 {
		note("Karpenter refused no pod with %q", because)
	}
	return found
}

func (t *trial) pending() int {
	return lo.CountBy(t.pods, func(w *framework.Workload) bool { return !lo.SomeBy(w.Pods(), history.Serving) })
}

// allowed describes the sizes that a NodeClaim allows, and its zones unless it allows all.
func (s *site) allowed(machine history.Machine) string {
	sizes := s.sim.Provider.Sizes
	types := map[string]string{"small": sizes.Small, "medium": sizes.Medium, "large": sizes.Large}
	description := strings.Join(lo.Filter(strings.Split(anySize, ", "), func(size string, _ int) bool {
		return slices.Contains(placement.Requirement(machine, corev1.LabelInstanceTypeStable).Values, types[size])
	}), ", ")
	within := lo.FilterMap(zones, func(z zone, _ int) (string, bool) {
		return string(z), slices.Contains(placement.Requirement(machine, corev1.LabelTopologyZone).Values, z.name(s.sim))
	})
	if len(within) > 0 && len(within) < len(zones) {
		description += " in " + strings.Join(within, ", ")
	}
	return description
}
