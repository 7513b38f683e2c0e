// Package generate draws cases: small clusters from the whole of the scheduling API, and what happens to them.
//
// Each case switches on a random subset of features, since a case that has them all schedules nothing. Names, zones,
// labels and ports come from short lists, so that they collide.
package generate

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

// A varied case is cut back to this size before it grows again.
const (
	mostObjects = 14
	mostSteps   = 7
)

// cloud describes the fake cloud. Without options that cannot fail.
var cloud = lo.Must(kwok.Provider(kwok.Options{}))

// Karpenter's API packages add themselves to client-go's scheme in the same way.
func init() { lo.Must0(fault.AddToScheme(scheme.Scheme)) }

type generator struct {
	*rand.Rand
	cases.Case
	// features are decided when they are first asked for, each with the chance richness.
	features map[string]bool
	richness float64
	// zones are those that the case names.
	zones []string
	// theirs is set if the objects are a user's, whose pools sell what the generator does not know.
	theirs  bool
	details provider.Details
}

func newGenerator(random *rand.Rand, c cases.Case) *generator {
	g := &generator{Rand: random, Case: c.Clone(), features: map[string]bool{}, zones: cloud.Zones[:3], details: cloud.Details}
	g.richness = pick(g, 0.08, 0.15, 0.15, 0.25)
	if g.theirs = c.Cloud != nil; g.theirs {
		g.zones = c.Cloud.Zones
	}
	return g
}

// New draws a case.
func New(random *rand.Rand) cases.Case {
	g := newGenerator(random, cases.Case{})
	// Most of Karpenter's code, and of its bugs, is in a few places. Each case dwells on up to three.
	for range pick(g, 1, 2, 2, 3) {
		for _, feature := range pick(g, themes...) {
			g.features[feature] = g.features[feature] || g.chance(0.8)
		}
	}
	g.settings()
	for range pick(g, 1, 1, 1, 2, 2, 3) {
		g.addPool()
	}
	for range pick(g, 1, 2, 2, 3, 3, 4) {
		g.add(g.workload()...)
	}
	g.addSurroundings()
	if g.on("late objects") {
		g.then(g.postpone)
	}
	for range pick(g, 1, 2, 2, 3, 3, 4) {
		g.addStep()
	}
	// Whatever the case has built then has to be moved.
	if g.chance(0.3) {
		g.then(g.driftAll)
	}
	return g.Case
}

var themes = [][]string{
	{"spread", "spread options", "pool zones", "several zones"},
	{"spread", "spread options", "node affinity", "node selector", "taints", "team label"},
	{"spread", "spread options", "rollout", "shared labels", "namespaces"},
	{"pod affinity", "pod anti-affinity", "affinity options", "shared labels", "namespaces"},
	{"pod anti-affinity", "preferences", "spread"},
	{"node affinity", "preferences", "team label", "rank label", "odd operators"},
	{"volumes", "several zones", "pool zones"},
	{"volumes", "node affinity", "spread"},
	{"daemon sets", "ports", "taints", "node selector"},
	{"daemon sets", "node affinity", "team label", "sidecars", "odd operators"},
	{"sidecars", "pod resources", "limits only", "overhead", "limit range", "daemon sets"},
	{"overlays", "spot", "GPUs"},
	{"reservations", "limits", "weights"},
	{"min values", "spot", "limits"},
	{"limits", "weights", "GPUs"},
	{"static", "budgets", "limits", "cloud faults"},
	{"budgets", "PDBs", "do not disrupt", "grace period", "slow pods", "expiry"},
	{"budgets", "schedules", "time zone"},
	{"priorities", "daemon sets", "slow pods", "volumes"},
	{"PDBs", "unready pods", "shared labels", "jobs"},
	{"node faults", "PDBs", "grace period", "node edits"},
	{"cloud faults", "restarts", "startup taints"},
	{"API faults", "restarts"},
	{"devices", "shared devices"},
	{"devices", "daemon sets", "several zones"},
	{"own nodes", "spread", "spread options", "pod anti-affinity", "taints"},
	{"volumes", "missing storage", "late objects", "restarts"},
	{"volumes", "node faults", "grace period"},
	{"buffers", "limits"},
}

// Vary returns a case that differs from another in one or two things.
func Vary(random *rand.Rand, c cases.Case) cases.Case {
	g := newGenerator(random, c)
	g.richness = 0.25
	for range 1 + g.IntN(2) {
		g.cutBack()
		pick(g, g.addStep, g.addStep, g.addStep, g.addPool, g.addSurroundings, g.settings, g.redrawPool,
			func() { g.add(g.workload()...) },
			func() { g.dropWorkload(); g.add(g.workload()...) },
		)()
	}
	return g.Case
}

// Trouble returns a user's case with other steps. It leaves their objects and settings as they are.
func Trouble(random *rand.Rand, c cases.Case) cases.Case {
	g := newGenerator(random, c)
	g.richness, g.RestartAtRest = 0.6, g.chance(0.3)
	g.cutBack()
	for range 1 + g.IntN(3) {
		g.addStep()
	}
	return g.Case
}

func (g *generator) settings() {
	g.RestartAtRest = g.chance(0.3)
	if g.on("time zone") {
		g.TimeZone = pick(g, "Asia/Kolkata", "America/St_Johns")
	}
	for _, gate := range []string{"SpotToSpotConsolidation", "TerminateFirstDrift", "TerminateFirstRepair", "PodDeletionCostManagement"} {
		if g.on(gate) {
			g.gate(gate)
		}
	}
	for _, flag := range [][2]string{{"preference-policy", "Ignore"}, {"min-values-policy", "BestEffort"}, {"legacy-node-repair", "true"}} {
		if g.on(flag[0]) {
			g.flag(flag[0], flag[1])
		}
	}
}

func (g *generator) gate(name string) {
	g.FeatureGates = lo.Assign(g.FeatureGates, map[string]bool{name: true})
}

func (g *generator) flag(name, value string) {
	g.Flags = lo.Assign(g.Flags, map[string]string{name: value})
}

// on reports whether the case has a feature.
func (g *generator) on(feature string) bool {
	if _, decided := g.features[feature]; !decided {
		g.features[feature] = g.chance(g.richness)
	}
	return g.features[feature]
}

// uses reports whether one object uses a feature. Not all do, since it is their differences that are hard to get right.
func (g *generator) uses(feature string) bool { return g.on(feature) && g.chance(0.65) }

func (g *generator) chance(p float64) bool { return g.Float64() < p }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// some picks from one to most of the choices, and keeps their order.
func some[T any](g *generator, most int, choices ...T) []T {
	picked := g.Perm(len(choices))[:1+g.IntN(min(most, len(choices)))]
	return lo.Filter(choices, func(_ T, i int) bool { return slices.Contains(picked, i) })
}

// add creates objects at the start, unless the case has them already.
func (g *generator) add(objects ...cases.Object) {
	for _, o := range objects {
		if !g.defines(o) {
			g.Objects = append(g.Objects, o)
		}
	}
}

func (g *generator) defines(o cases.Object) bool {
	return slices.ContainsFunc(g.Applied(), func(other cases.Object) bool { return cases.ID(other) == cases.ID(o) })
}

// live returns the first versions of the objects of those kinds that exist after the last step.
func (g *generator) live(kinds ...string) []cases.Object {
	return lo.Filter(lo.UniqBy(g.Applied(), cases.ID), func(o cases.Object, _ int) bool {
		deleted := slices.ContainsFunc(g.Steps, func(s cases.Step) bool { return s.Delete != nil && cases.ID(s.Delete) == cases.ID(o) })
		return slices.Contains(kinds, o.GetKind()) && !deleted && o.GetName() != cases.Oldest && o.GetName() != cases.Newest
	})
}

// freeName returns the first of the names, or else a numbered one, that no object of those kinds has in a namespace.
func (g *generator) freeName(namespace string, kinds []string, names ...string) string {
	taken := func(name string) bool {
		return slices.ContainsFunc(g.Applied(), func(o cases.Object) bool {
			return slices.Contains(kinds, o.GetKind()) && o.GetNamespace() == namespace && o.GetName() == name
		})
	}
	name := lo.FindOrElse(names, names[0], func(name string) bool { return !taken(name) })
	for n := 2; taken(name); n++ {
		name = names[0] + strconv.Itoa(n) // with a dash, it could be that of a StatefulSet's pod
	}
	return name
}

// cutBack makes room in a case that has been varied often.
func (g *generator) cutBack() {
	for len(g.Steps) >= mostSteps {
		g.dropStep()
	}
	for len(g.Objects) >= mostObjects && !g.theirs {
		spare := lo.Reject(g.Objects, func(o cases.Object, _ int) bool { return cases.Supports(o) })
		if len(spare) == 0 {
			break
		}
		g.Drop(pick(g, spare...))
		g.Case = g.WithoutUnused()
	}
	// Steps that were dropped leave gaps, which only cost time.
	for i, earlier := 0, time.Duration(0); i < len(g.Steps); i++ {
		g.Steps[i].At = min(g.Steps[i].At, earlier+3*time.Minute)
		earlier = g.Steps[i].At
	}
}

func (g *generator) dropWorkload() {
	if workloads := g.live(workloadKinds...); len(workloads) > 0 {
		g.Drop(pick(g, workloads...))
	}
}

func (g *generator) dropStep() {
	if i := g.IntN(len(g.Steps)); g.Creates(i) {
		g.Drop(g.Steps[i].Apply)
	} else {
		g.Steps = slices.Delete(g.Steps, i, i+1)
	}
}

// manifest is an object as a person would write it.
func manifest(typed client.Object) cases.Object {
	o := &unstructured.Unstructured{Object: fieldsOf(typed)}
	o.SetGroupVersionKind(lo.Must(apiutil.GVKForObject(typed, scheme.Scheme))) // the generator's types are all registered
	return o
}

// fieldsOf goes through JSON, since apimachinery's converter leaves Karpenter's durations as bytes.
func fieldsOf[T any](typed T) (fields map[string]any) {
	lo.Must0(json.Unmarshal(lo.Must(json.Marshal(typed)), &fields))
	tidy(fields)
	return fields
}

// tidy takes out what Go's types write although nobody set it. An empty selector stays, since it selects everything.
func tidy(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			tidy(item)
		}
	case map[string]any:
		for key, field := range value {
			tidy(field)
			inner, isMap := field.(map[string]any)
			empty := len(inner) == 0 && !strings.HasSuffix(strings.ToLower(key), "selector")
			if field == nil || isMap && (empty || key == "status") || key == "serviceName" {
				delete(value, key)
			}
		}
	}
}
