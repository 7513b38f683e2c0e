package generate

import (
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
)

// The labels, taint and resource that are the case's own.
const (
	teamLabel = "example.com/team"
	rankLabel = "example.com/rank"
	taintKey  = "example.com/dedicated"
	// widget is a resource that only a NodeOverlay gives.
	widget corev1.ResourceName = "example.com/widget"
)

var (
	teams = []string{"red", "blue"}
	linux = require(corev1.LabelOSStable, corev1.NodeSelectorOpIn, "linux")
	// smallTypes are those that most launches take.
	smallTypes = []string{"c-1x-amd64-linux", "c-2x-amd64-linux", "s-2x-amd64-linux", "c-4x-amd64-linux", "m-4x-amd64-linux", "c-8x-amd64-linux"}
)

func (g *generator) nodeClass(name string) cases.Object {
	class := lo.Must(cloud.NodeClass())
	class.SetName(name)
	if g.on("reservations") {
		g.details.Reserve(class, g.reservations(class)...)
	}
	if g.on("devices") && g.details.AttachDevices != nil {
		g.details.AttachDevices(class, g.deviceSets()...)
	}
	if g.on("offering overrides") && g.details.OverrideOfferings != nil {
		g.details.OverrideOfferings(class, provider.OfferingOverride{
			InstanceType: pick(g, smallTypes[:4]...), Zone: pick(g, g.zones...), Overhead: resources(corev1.ResourceCPU, pick(g, "0", "600m")),
		})
	}
	if g.uses("slow boot") {
		class.Object["spec"] = map[string]any{"nodeRegistrationDelay": pick(g, "20s", "45s")}
	}
	return class
}

// reservations have IDs of their NodeClass's own, since one ID cannot stand for two different reservations.
func (g *generator) reservations(class cases.Object) []provider.Reservation {
	return lo.Times(1+g.IntN(2), func(i int) provider.Reservation {
		return provider.Reservation{ID: fmt.Sprint(class.GetName(), "-", i+1), InstanceType: pick(g, smallTypes[1:4]...), Zone: pick(g, g.zones[:2]...), Count: 1 + g.IntN(2)}
	})
}

func (g *generator) addPool() {
	if len(g.live("NodePool")) < 4 {
		g.add(g.pool(g.poolName()))
	}
}

// poolName makes some names the start of others, as a NodeClaim's is.
func (g *generator) poolName() string {
	return g.freeName("", []string{"NodePool"}, "main", pick(g, "main-2", "extra"), "spare")
}

func (g *generator) redrawPool() {
	if pools := g.live("NodePool"); len(pools) > 0 {
		old := pick(g, pools...)
		g.Drop(old)
		g.add(g.pool(old.GetName()))
	}
}

func (g *generator) pool(name string) cases.Object {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	spec, template := &pool.Spec, &pool.Spec.Template
	class := g.nodeClass(pick(g, "default", "default", "default", "default", "second"))
	g.add(class)
	template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: class.GroupVersionKind().Group, Kind: class.GetKind(), Name: class.GetName()}
	template.Spec.Requirements, template.Labels = g.requirements()
	template.Spec.Taints = g.taints()
	if g.uses("startup taints") {
		template.Spec.StartupTaints = []corev1.Taint{{Key: "startup.sawhorse.test/agent", Effect: pick(g, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)}}
	}
	if g.uses("expiry") {
		template.Spec.ExpireAfter = karpv1.MustParseNillableDuration(pick(g, "7m", "10m", "12m"))
	}
	if g.uses("grace period") {
		template.Spec.TerminationGracePeriod = &metav1.Duration{Duration: pick(g, 20*time.Second, time.Minute, 3*time.Minute)}
	}
	spec.Disruption = g.disruption()
	if g.uses("static") {
		g.gate("StaticCapacity")
		spec.Replicas = new(pick[int64](g, 0, 1, 2, 2, 3))
		if g.uses("limits") {
			spec.Limits = karpv1.Limits(resources("nodes", fmt.Sprint(*spec.Replicas+pick[int64](g, 0, 1, 1))))
		}
		return manifest(pool)
	}
	if g.uses("limits") {
		spec.Limits = g.limits()
	}
	if g.uses("weights") {
		spec.Weight = new(pick[int32](g, 1, 10, 10, 100))
	}
	return manifest(pool)
}

type requirement = karpv1.NodeSelectorRequirementWithMinValues

func require(key string, operator corev1.NodeSelectorOperator, values ...string) requirement {
	return requirement{Key: key, Operator: operator, Values: values}
}

// requirements returns a template's requirements, and the labels that go with them.
func (g *generator) requirements() (all []requirement, labels map[string]string) {
	all, labels = []requirement{linux, g.sizes()}, map[string]string{}
	capacityTypes := []string{karpv1.CapacityTypeOnDemand}
	if g.uses("spot") {
		capacityTypes = pick(g, []string{karpv1.CapacityTypeSpot}, []string{karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand})
	}
	if g.on("reservations") && g.chance(0.85) {
		capacityTypes = append(pick(g, capacityTypes, capacityTypes, capacityTypes, nil), karpv1.CapacityTypeReserved)
	}
	if g.chance(0.9) {
		all = append(all, require(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, capacityTypes...))
	}
	if g.uses("pool zones") {
		all = append(all, require(corev1.LabelTopologyZone, pick(g, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), some(g, 3, g.zones...)...))
	}
	if g.uses("architectures") {
		all = append(all, require(corev1.LabelArchStable, corev1.NodeSelectorOpIn, some(g, 2, karpv1.ArchitectureAmd64, karpv1.ArchitectureArm64)...))
	}
	if g.uses("min values") {
		flexible := pick(g, require(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpExists), require(kwokv1.InstanceFamilyLabelKey, corev1.NodeSelectorOpExists),
			require(kwokv1.InstanceFamilyLabelKey, corev1.NodeSelectorOpIn, "c", "s", "m"), require(corev1.LabelTopologyZone, corev1.NodeSelectorOpExists))
		flexible.MinValues = new(pick(g, 2, 2, 3))
		all = append(all, flexible)
	}
	if g.uses("team label") {
		if g.chance(0.4) {
			labels[teamLabel] = pick(g, teams...)
		} else {
			all = append(all, requirementOf(g.expression(teamLabel, teams...)))
		}
	}
	if g.uses("rank label") {
		all = append(all, pick(g, require(rankLabel, corev1.NodeSelectorOpIn, some(g, 3, "1", "2", "3")...), require(rankLabel, corev1.NodeSelectorOpExists),
			require(rankLabel, pick(g, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, karpv1.NodeSelectorOpGte, karpv1.NodeSelectorOpLte), pick(g, "1", "2", "3"))))
		if g.uses("odd operators") {
			all = append(all, require(rankLabel, corev1.NodeSelectorOpNotIn, pick(g, "0", "1", "2")))
		}
	}
	return all, labels
}

func requirementOf(r corev1.NodeSelectorRequirement) requirement {
	return require(r.Key, r.Operator, r.Values...)
}

// sizes keep nodes small, so that a few pods need several.
func (g *generator) sizes() requirement {
	switch {
	case g.on("GPUs") && g.chance(0.8):
		return require(kwokv1.InstanceCPULabelKey, corev1.NodeSelectorOpIn, "2", "4")
	case g.chance(0.25):
		return require(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, some(g, 4, smallTypes[1:]...)...)
	case g.chance(0.3):
		return require(kwokv1.InstanceCPULabelKey, pick(g, corev1.NodeSelectorOpLt, karpv1.NodeSelectorOpLte), pick(g, "4", "8", "16"))
	}
	return require(kwokv1.InstanceCPULabelKey, corev1.NodeSelectorOpIn, pick(g, []string{"2"}, []string{"1", "2"}, []string{"2", "4"}, []string{"1", "2", "4", "8"})...)
}

func (g *generator) taints() []corev1.Taint {
	if !g.uses("taints") {
		return nil
	}
	effects := some(g, pick(g, 1, 1, 2), corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule)
	return lo.Map(effects, func(effect corev1.TaintEffect, _ int) corev1.Taint {
		return corev1.Taint{Key: taintKey, Value: pick(g, "red", "red", "blue", ""), Effect: effect}
	})
}

func (g *generator) limits() karpv1.Limits {
	return karpv1.Limits(pick(g,
		resources(corev1.ResourceCPU, pick(g, "0", "2", "4", "5", "8")), resources(corev1.ResourceCPU, pick(g, "4", "6", "12")),
		resources(corev1.ResourceMemory, pick(g, "8Gi", "20Gi")), resources("nodes", pick(g, "1", "2", "3")),
		resources(g.details.ExtendedResource, pick(g, "0", "1")),
	))
}

func (g *generator) disruption() karpv1.Disruption {
	d := karpv1.Disruption{ConsolidateAfter: karpv1.MustParseNillableDuration(pick(g, "0s", "0s", "0s", "30s", "1m", "Never"))}
	if g.uses("consolidation policies") {
		d.ConsolidationPolicy = pick(g, karpv1.ConsolidationPolicyWhenEmpty, karpv1.ConsolidationPolicyBalanced)
	}
	if g.uses("budgets") {
		d.Budgets = g.budgets()
	} else if g.chance(0.6) {
		d.Budgets = []karpv1.Budget{{Nodes: "100%"}}
	}
	return d
}

func (g *generator) budgets() []karpv1.Budget {
	return lo.Times(1+g.IntN(2), func(int) karpv1.Budget {
		budget := karpv1.Budget{Nodes: pick(g, "0", "1", "1", "2", "0%", "34%", "50%", "100%")}
		if g.chance(0.4) {
			budget.Reasons = some(g, 2, karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonDrifted, karpv1.DisruptionReasonUnderutilized)
		}
		if g.uses("schedules") {
			budget.Schedule = new(pick(g, "*/4 * * * *", "* * * * *", "0-29 * * * *", "30-59 * * * *"))
			budget.Duration = &metav1.Duration{Duration: 2 * time.Minute}
		}
		return budget
	})
}

func (g *generator) overlay() cases.Object {
	g.gate("NodeOverlay")
	overlay := &karpv1alpha1.NodeOverlay{ObjectMeta: metav1.ObjectMeta{Name: g.freeName("", []string{"NodeOverlay"}, "overlay")}}
	for range 1 + g.IntN(2) {
		r := pick(g,
			require(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, some(g, 3, smallTypes...)...),
			require(corev1.LabelTopologyZone, pick(g, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), pick(g, g.zones...)),
			require(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, pick(g, karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand)),
			require(karpv1.NodePoolLabelKey, corev1.NodeSelectorOpIn, "main"),
			require(kwokv1.InstanceCPULabelKey, corev1.NodeSelectorOpGt, pick(g, "1", "2")),
			require(teamLabel, corev1.NodeSelectorOpIn, pick(g, teams...)),
		)
		overlay.Spec.Requirements = append(overlay.Spec.Requirements, karpv1alpha1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values})
	}
	switch g.IntN(4) {
	case 0:
		overlay.Spec.Price = new(pick(g, "0", "0.001", "5"))
	case 1:
		overlay.Spec.Capacity = resources(widget, pick(g, "1", "4"))
	default:
		overlay.Spec.PriceAdjustment = new(pick(g, "-50%", "-100%", "+300%", "+1", "-0.02", "-1"))
	}
	if g.chance(0.5) {
		overlay.Spec.Weight = new(pick[int32](g, 1, 10))
	}
	return manifest(overlay)
}

func resources(name corev1.ResourceName, amount string) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse(amount)}
}
