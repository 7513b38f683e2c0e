package scheduling

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
	"github.com/karpenter-sawhorse/sawhorse/suites/steps/table"
)

func podAffinitySpecs() []framework.Spec {
	return []framework.Spec{
		table.Provisioning(framework.Spec{
			ID: "scheduling-19", Variant: "affinity", Name: "launches beside the pods that a pod affinity selects",
			Needs: needsSizesAndZones, Since: tablesSince,
		}, podAffinities),
		table.Provisioning(framework.Spec{
			ID: "scheduling-19", Variant: "anti-affinity", Name: "launches away from the pods that an anti-affinity selects, and from those that have one",
			Needs: needsSizesAndZones, Since: tablesSince, SinceKubernetes: "v1.31",
		}, antiAffinities),
		table.Provisioning(framework.Spec{
			ID: "scheduling-19", Variant: "ignored", Name: "follows a pod's hard rules about other pods, and none of its soft ones, under the preference policy Ignore",
			Needs: needsSizesAndZones, Settings: provider.Settings{Flags: map[string]string{"preference-policy": "Ignore"}}, Since: tablesSince,
		}, ignoredRules),
	}
}

type term = corev1.PodAffinityTerm

// required is the weight of a term that is no mere preference.
const required = 0

// beside adds a term of pod affinity to an app, and apart one of anti-affinity.
func beside(name, key string, weight int32, edits ...func(*term)) workload.Option {
	return func(t *workload.Template) {
		t.Pod.Spec.Affinity = lo.CoalesceOrEmpty(t.Pod.Spec.Affinity, &corev1.Affinity{})
		t.Pod.Spec.Affinity.PodAffinity = addTerm(lo.FromPtr(t.Pod.Spec.Affinity.PodAffinity), term{TopologyKey: key, LabelSelector: ofApp(t, name)}, weight, edits)
	}
}

func apart(name, key string, weight int32, edits ...func(*term)) workload.Option {
	return func(t *workload.Template) {
		t.Pod.Spec.Affinity = lo.CoalesceOrEmpty(t.Pod.Spec.Affinity, &corev1.Affinity{})
		terms := corev1.PodAffinity(lo.FromPtr(t.Pod.Spec.Affinity.PodAntiAffinity))
		t.Pod.Spec.Affinity.PodAntiAffinity = (*corev1.PodAntiAffinity)(addTerm(terms, term{TopologyKey: key, LabelSelector: ofApp(t, name)}, weight, edits))
	}
}

func addTerm(to corev1.PodAffinity, added term, weight int32, edits []func(*term)) *corev1.PodAffinity {
	for _, edit := range edits {
		edit(&added)
	}
	if weight == required {
		to.RequiredDuringSchedulingIgnoredDuringExecution = append(to.RequiredDuringSchedulingIgnoredDuringExecution, added)
	} else {
		to.PreferredDuringSchedulingIgnoredDuringExecution = append(to.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.WeightedPodAffinityTerm{Weight: weight, PodAffinityTerm: added})
	}
	return &to
}

func inNamespaces(names ...string) func(*term) { return func(t *term) { t.Namespaces = names } }
func inAnyNamespace(t *term)                   { t.NamespaceSelector = &metav1.LabelSelector{} }

func inNamespaceLabelled(name string) func(*term) {
	return func(t *term) {
		t.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: name}}
	}
}

// fullIn is a running pod of an app that leaves no room for a large one on its node.
func fullIn(name, place string, options ...workload.Option) pod {
	return with(pod{large, app(name), within(place)}, options...)
}

// besideFiller is a full node in a zone, with a small pod of the app db that the function then changes.
func besideFiller(place string, prepare func(context.Context, table.Scene), options ...workload.Option) given {
	return given{Running: groups{fullIn("filler", place), with(pod{app("db"), within(place)}, options...)}, Prepare: prepare}
}

func podAffinities(c table.Cloud) []table.Case {
	dbInB, inB, anywhere := given{Running: groups{fullIn("db", c.B)}}, nodes{{zone: c.B}}, nodes{{zone: anyOf(c.A, c.B, c.C)}}
	noSuchPod := unsatisfiable("pod affinity", zone)
	return []table.Case{
		{Name: "a running pod decides the zone", Layout: dbInB, Pending: groups{{large, beside("db", zone, required)}}, Launches: inB,
			Refused: pod{within(c.A), beside("db", zone, required)}, Why: noSuchPod},
		{Name: "running pods in two zones leave both open", Layout: given{Running: groups{fullIn("db", c.A), fullIn("db", c.C)}},
			Pending: groups{{large, beside("db", zone, required)}}, Launches: nodes{{zone: anyOf(c.A, c.C)}}},
		{Name: "a replica follows the one that runs", Layout: given{Running: groups{fullIn("db", c.C)}},
			Pending: groups{{replicas(2), large, app("db"), beside("db", zone, required)}}, Launches: nodes{{zone: c.C}, {zone: c.C}}},
		{Name: "the first replica needs no other", Pending: groups{{replicas(2), large, within(c.B), beside("", zone, required)}}, Launches: nodes{{zone: c.B}, {zone: c.B}}},
		{Name: "a pod waits for a smaller one of its batch to be placed",
			Pending: groups{{large, beside("db", zone, required)}, {workload.CPU("1"), app("db"), within(c.C)}}, Launches: nodes{{zone: c.C}, {zone: c.C}}},
		{Name: "a chain of three shares a host",
			Pending:  groups{{workload.CPU("30m"), beside("cache", hostname, required)}, {workload.CPU("20m"), app("cache"), beside("db", hostname, required)}, {app("db")}},
			Launches: nodes{{pods: "3"}}},
		{Name: "a host that is full cannot be shared", Layout: dbInB, Refused: pod{large, beside("db", hostname, required)}, Why: unsatisfiable("pod affinity", hostname)},
		{Name: "no pod matches", Refused: pod{beside("db", zone, required)}, Why: noSuchPod},
		{Name: "a finished pod does not match", Layout: besideFiller(c.B, secondFinished, shortLived), Refused: pod{large, beside("db", zone, required)}, Why: noSuchPod},
		{Name: "a preference is followed", Layout: dbInB, Pending: groups{{large, beside("db", zone, 1)}}, Launches: inB},
		{Name: "a preference that no pod matches is given up", Pending: groups{{beside("db", zone, 1)}}, Launches: anywhere},
		{Name: "a lighter preference outlasts a heavier one that cannot be met", Layout: dbInB,
			Pending: groups{{large, beside("db", zone, 1), beside("cache", zone, 100)}}, Launches: inB},
		{Name: "listed namespaces take the place of the pod's own", Layout: dbInB,
			Pending: groups{{large, beside("db", zone, required, inNamespaces("default", c.Sandbox))}}, Launches: inB,
			Refused: pod{large, beside("db", zone, required, inNamespaces("default"))}, Why: noSuchPod},
		{Name: "so do selected ones", Layout: dbInB,
			Pending: groups{{large, beside("db", zone, required, inNamespaceLabelled(c.Sandbox))}}, Launches: inB,
			Refused: pod{large, beside("db", zone, required, inNamespaceLabelled("default"))}, Why: noSuchPod},
		{Name: "listed and selected namespaces add up", Layout: dbInB,
			Pending: groups{{large, beside("db", zone, required, inNamespaces(c.Sandbox), inNamespaceLabelled("default"))}}, Launches: inB},
		{Name: "a pod of another namespace matches only if the term reaches there", Layout: besideFiller(c.B, secondElsewhere),
			Pending: groups{{large, beside("db", zone, required, inAnyNamespace)}}, Launches: inB,
			Refused: pod{large, beside("db", zone, required)}, Why: noSuchPod},
	}
}

func antiAffinities(c table.Cloud) []table.Case {
	notInA, anywhere := nodes{{zone: anyOf(c.B, c.C)}}, nodes{{zone: anyOf(c.A, c.B, c.C)}}
	twoRevisions := given{Running: groups{fullIn("db", c.A, revision("1")), fullIn("db", c.B, revision("2"))}}
	repels := apart("", zone, required)
	return []table.Case{
		{Name: "a running pod rules out its zone", Layout: given{Running: groups{fullIn("db", c.A)}}, Pending: groups{{apart("db", zone, required)}}, Launches: notInA},
		{Name: "two terms rule out two", Layout: given{Running: groups{fullIn("db", c.A), fullIn("cache", c.C)}},
			Pending: groups{{apart("db", zone, required), apart("cache", zone, required)}}, Launches: nodes{{zone: c.B}}},
		{Name: "replicas take a zone each, until none is left", Layout: given{Running: groups{{within(c.A)}, {within(c.B)}}},
			Pending: groups{{apart("", zone, required)}}, Launches: nodes{{zone: c.C}},
			Refused: pod{apart("", zone, required)}, Why: unsatisfiable("pod anti-affinity", zone)},
		{Name: "replicas whose zone is open get a node each, one after the other", Pending: groups{{replicas(2), within(c.A, c.B), apart("", zone, required)}},
			Launches: nodes{{zone: anyOf(c.A, c.B)}, {pods: "1"}}},
		{Name: "a pending pod rules out its zone", Layout: twoSizes(c),
			Pending: groups{fullIn("db", c.A), {roomy, apart("db", zone, required)}}, Launches: nodes{{zone: c.A}, notInA[0]}},
		{Name: "a running pod keeps others away", Layout: given{Running: groups{fullIn("db", c.A, repels)}}, Pending: groups{{}}, Launches: notInA,
			Refused: pod{within(c.A)}, Why: unsatisfiable("pod anti-affinity", zone)},
		{Name: "so does a pending one", Layout: twoSizes(c), Pending: groups{fullIn("db", c.A, repels), {roomy}}, Launches: nodes{{zone: c.A}, notInA[0]}},
		{Name: "so does one that waits for a starting node", Pending: groups{{app("db"), apart("", hostname, required)}}, Launches: nodes{{pods: "1"}},
			Later: groups{{}}, Adds: nodes{{pods: "1"}}},
		{Name: "a finished one does not", Layout: besideFiller(c.A, secondFinished, repels, shortLived), Pending: groups{{large}}, Launches: anywhere},
		{Name: "nor one that only prefers to", Layout: given{Running: groups{fullIn("db", c.A, apart("", zone, 100))}}, Pending: groups{{large}}, Launches: anywhere},
		{Name: "nor one of another namespace", Layout: besideFiller(c.A, secondElsewhere, repels), Pending: groups{{large}}, Launches: anywhere},
		{Name: "unless its term reaches every namespace", Layout: besideFiller(c.A, secondElsewhere, apart("", zone, required, inAnyNamespace)), Pending: groups{{large}}, Launches: notInA},
		{Name: "matchLabelKeys avoids the pod's own revision", Layout: twoRevisions,
			Pending:  groups{{large, revision("1"), apart("db", zone, required, func(t *term) { t.MatchLabelKeys = []string{"revision"} })}},
			Launches: notInA},
		{Name: "mismatchLabelKeys avoids the others", Layout: twoRevisions,
			Pending:  groups{{large, revision("1"), apart("db", zone, required, func(t *term) { t.MismatchLabelKeys = []string{"revision"} })}},
			Launches: nodes{{zone: anyOf(c.A, c.C)}}},
		{Name: "a preference is followed", Pending: groups{{replicas(2), apart("", hostname, 1)}}, Launches: nodes{{pods: "1"}, {pods: "1"}}},
		{Name: "a lighter preference outlasts a heavier one that cannot be met", Layout: given{Running: groups{fullIn("db", c.A, revision("1")), fullIn("db", c.B)}},
			Pending: groups{{large, within(c.A, c.B), revision("1"),
				apart("db", zone, 1, func(t *term) { t.MatchLabelKeys = []string{"revision"} }), apart("db", zone, 100)}},
			Launches: nodes{{zone: c.B}}},
		{Name: "affinity to a zone and anti-affinity to a host both hold", Layout: given{Running: groups{{app("db"), within(c.C)}}},
			Pending: groups{{beside("db", zone, required), apart("db", hostname, required)}}, Launches: nodes{{zone: c.C}}},
	}
}

// roomy keeps a pod off the node of one that is fullIn a zone, where the scheduler would put it if it came first. Karpenter
// still places it second, since it goes by CPU.
var roomy = workload.Request(corev1.ResourceMemory, "6Gi")

// twoSizes has a node for such a pod.
func twoSizes(c table.Cloud) table.Layout {
	return table.Layout{Pools: table.Pools{{nodepool.Sizes(c.Small, c.Medium)}}}
}

func ignoredRules(c table.Cloud) []table.Case {
	dbInA, anywhere := given{Running: groups{fullIn("db", c.A)}}, anyOf(c.A, c.B, c.C)
	return []table.Case{
		{Name: "ScheduleAnyway", Pending: groups{{replicas(3), spread(zone, anyway)}}, Launches: nodes{{pods: "3", zone: anywhere}}},
		{Name: "DoNotSchedule after ScheduleAnyway", Pending: groups{{replicas(2), spread(zone, anyway), spread(hostname)}}, Launches: nodes{{zone: anywhere}, {zone: anywhere}}},
		{Name: "preferred affinity", Layout: dbInA, Pending: groups{{large, beside("db", zone, 100)}}, Launches: nodes{{zone: anywhere}}},
		{Name: "required affinity", Layout: dbInA, Pending: groups{{large, beside("db", zone, required)}}, Launches: nodes{{zone: c.A}}},
		{Name: "preferred anti-affinity", Pending: groups{{replicas(2), apart("", hostname, 100)}}, Launches: nodes{{pods: "2"}}},
		{Name: "required anti-affinity of another pod", Layout: twoSizes(c),
			Pending: groups{fullIn("db", c.A, apart("", zone, required)), {roomy}}, Launches: nodes{{zone: c.A}, {zone: anyOf(c.B, c.C)}}},
	}
}
