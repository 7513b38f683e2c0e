package generate

import (
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
)

// constrain says where a pod may run: on which nodes, and beside which pods.
func (g *generator) constrain(pod *corev1.PodTemplateSpec) {
	g.selectNodes(&pod.Spec)
	app, affinity := pod.Labels[appLabel], lo.FromPtr(pod.Spec.Affinity)
	if g.uses("spread") {
		for _, key := range lo.Uniq(lo.Times(pick(g, 1, 1, 2), func(int) string { return g.topologyKey() })) {
			pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, g.spread(app, key))
		}
	}
	if g.on("pod affinity") && g.chance(0.5) {
		affinity.PodAffinity = new(g.podAffinity(app))
	}
	if g.on("pod anti-affinity") && g.chance(0.5) {
		affinity.PodAntiAffinity = new(corev1.PodAntiAffinity(g.podAffinity(app)))
	}
	pod.Spec.Affinity = &affinity
}

// selectNodes says on which nodes a pod may run.
func (g *generator) selectNodes(pod *corev1.PodSpec) {
	if g.uses("node selector") || g.on("several zones") && g.chance(0.25) {
		key, values := g.nodeLabel()
		pod.NodeSelector = map[string]string{key: pick(g, values...)}
	}
	var affinity corev1.NodeAffinity
	if g.uses("node affinity") {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{
			NodeSelectorTerms: lo.Times(pick(g, 1, 1, 2, 3), func(int) corev1.NodeSelectorTerm { return g.nodeTerm() }),
		}
	}
	if g.on("preferences") && g.chance(0.4) {
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = lo.Times(1+g.IntN(2), func(int) corev1.PreferredSchedulingTerm {
			return corev1.PreferredSchedulingTerm{Weight: pick[int32](g, 1, 50, 100), Preference: g.nodeTerm()}
		})
	}
	pod.Affinity = &corev1.Affinity{NodeAffinity: &affinity}
	if g.on("taints") && g.chance(0.75) {
		pod.Tolerations = []corev1.Toleration{pick(g,
			corev1.Toleration{Key: taintKey, Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: taintKey, Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: taintKey, Value: "red"},
			corev1.Toleration{Key: taintKey, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
		)}
	}
	if g.on("wide tolerations") && g.chance(0.3) {
		pod.Tolerations = append(pod.Tolerations, pick(g,
			corev1.Toleration{Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: karpv1.DisruptedTaintKey, Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists},
		))
	}
}

// nodeLabel returns a label that nodes may have, and some of its values.
func (g *generator) nodeLabel() (key string, values []string) {
	switch {
	case g.on("team label") && g.chance(0.5):
		return teamLabel, teams
	case g.on("rank label") && g.chance(0.5):
		return rankLabel, []string{"1", "2", "3"}
	case g.on("reservations") && g.chance(0.3):
		return pick(g, lo.T2(karpv1.CapacityTypeLabelKey, []string{karpv1.CapacityTypeReserved}), lo.T2(g.details.ReservationLabel, []string{"default-1", "default-2"})).Unpack()
	case g.on("several zones") && g.chance(0.7), g.chance(0.4):
		return corev1.LabelTopologyZone, g.zones
	}
	return pick(g,
		lo.T2(karpv1.CapacityTypeLabelKey, []string{karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeSpot}),
		lo.T2(karpv1.NodePoolLabelKey, append(lo.Map(g.live("NodePool"), func(o cases.Object, _ int) string { return o.GetName() }), "main")),
		lo.T2(corev1.LabelArchStable, []string{karpv1.ArchitectureAmd64, karpv1.ArchitectureArm64}),
		lo.T2(corev1.LabelInstanceTypeStable, smallTypes[1:4]),
		lo.T2(kwokv1.InstanceFamilyLabelKey, []string{"c", "s", "m"}),
		lo.T2(kwokv1.InstanceCPULabelKey, []string{"2", "4"}),
		lo.T2(g.details.ZoneAlias, g.details.ZoneAliases[:3]),
	).Unpack()
}

func (g *generator) nodeTerm() corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: lo.Times(pick(g, 1, 1, 2), func(int) corev1.NodeSelectorRequirement {
		key, values := g.nodeLabel()
		if (key == rankLabel || key == kwokv1.InstanceCPULabelKey) && g.chance(0.5) {
			return corev1.NodeSelectorRequirement{Key: key, Operator: pick(g, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), Values: []string{pick(g, "0", "1", "2", "2", "3", "3")}}
		}
		return g.expression(key, lo.Uniq(values)...)
	})}
}

func (g *generator) expression(key string, values ...string) corev1.NodeSelectorRequirement {
	r := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: some(g, 2, values...)}
	switch {
	case g.on("odd operators") && g.chance(0.4):
		r.Operator, r.Values = pick(g, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist), nil
	case g.chance(0.25):
		r.Operator, r.Values = corev1.NodeSelectorOpNotIn, r.Values[:1]
	}
	return r
}

func (g *generator) topologyKey() string {
	if g.on("team label") && g.chance(0.25) {
		return teamLabel
	}
	if g.chance(0.15) {
		return pick(g, karpv1.CapacityTypeLabelKey, corev1.LabelArchStable, karpv1.NodePoolLabelKey, g.details.ZoneAlias, corev1.LabelInstanceTypeStable)
	}
	return pick(g, corev1.LabelTopologyZone, corev1.LabelTopologyZone, corev1.LabelHostname)
}

// podSelector most often selects the workload's own pods.
func (g *generator) podSelector(app string) *metav1.LabelSelector {
	others := lo.Map(g.live(workloadKinds...), func(o cases.Object, _ int) string { return o.GetName() })
	expression := func(key string, operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	}
	switch {
	case g.on("shared labels") && g.chance(0.5):
		return pick(g, &metav1.LabelSelector{MatchLabels: map[string]string{tierLabel: "front"}}, expression(tierLabel, metav1.LabelSelectorOpExists),
			expression(tierLabel, metav1.LabelSelectorOpNotIn, "back"), &metav1.LabelSelector{})
	case len(others) > 0 && g.chance(0.3):
		other := pick(g, others...)
		return pick(g, selectApp(other), expression(appLabel, metav1.LabelSelectorOpIn, lo.Uniq([]string{app, other})...))
	}
	return selectApp(app)
}

func (g *generator) spread(app, key string) corev1.TopologySpreadConstraint {
	spread := corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: pick[int32](g, 1, 1, 1, 2), LabelSelector: g.podSelector(app), WhenUnsatisfiable: corev1.DoNotSchedule,
	}
	if g.on("preferences") && g.chance(0.4) {
		spread.WhenUnsatisfiable = corev1.ScheduleAnyway
	}
	option := func() bool { return g.on("spread options") && g.chance(0.3) }
	if option() && spread.WhenUnsatisfiable == corev1.DoNotSchedule {
		spread.MinDomains = new(pick[int32](g, 2, 3, 5))
	}
	if option() {
		spread.NodeAffinityPolicy = new(pick(g, corev1.NodeInclusionPolicyIgnore, corev1.NodeInclusionPolicyIgnore, corev1.NodeInclusionPolicyHonor))
	}
	if option() {
		spread.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	}
	if option() {
		spread.MatchLabelKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey}
	}
	return spread
}

func (g *generator) podAffinity(app string) (affinity corev1.PodAffinity) {
	for range pick(g, 1, 1, 1, 2) {
		term := corev1.PodAffinityTerm{TopologyKey: g.topologyKey(), LabelSelector: g.podSelector(app)}
		if g.on("affinity options") {
			switch g.IntN(7) {
			case 0:
				term.Namespaces = some(g, 2, metav1.NamespaceDefault, otherNamespace)
			case 1:
				term.NamespaceSelector = pick(g, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{teamLabel: "blue"}})
			case 2:
				term.MatchLabelKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey}
			case 3:
				term.MismatchLabelKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey}
			}
		}
		if g.on("preferences") && g.chance(0.5) {
			affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
				corev1.WeightedPodAffinityTerm{Weight: pick[int32](g, 1, 100), PodAffinityTerm: term})
		} else {
			affinity.RequiredDuringSchedulingIgnoredDuringExecution = append(affinity.RequiredDuringSchedulingIgnoredDuringExecution, term)
		}
	}
	return affinity
}
