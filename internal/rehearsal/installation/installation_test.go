package installation

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

func object(kind, name, fields string) string {
	return "---\n{apiVersion: v1, kind: " + kind + ", metadata: {name: " + name + "}, " + fields + "}\n"
}

func deployment(name, container string) string {
	return object("Deployment", name, "spec: {template: {spec: {containers: [{"+container+"}]}}}")
}

func read(text string) (settings map[string]string, warnings report.Lines) {
	var notes report.Notes
	found := Read(lo.Must(manifest.Read("files", strings.NewReader(text))), &notes)
	return lo.MapValues(lo.Assign(found.Flags, found.Gates), func(s Setting, _ string) string { return s.Value }), notes.Warnings
}

func TestSettingsAreFoundHoweverKarpenterIsInstalled(t *testing.T) {
	const values = "{settings: {clusterName: a, interruptionQueue: q, reservedENIs: 1, featureGates: {nodeRepair: true}}}"
	const variables = "{name: FEATURE_GATES, value: NodeRepair=true}, {name: INTERRUPTION_QUEUE, value: q}, {name: RESERVED_ENIS, value: '1'}"
	for name, text := range map[string]string{
		"variables": deployment("x", "image: public.ecr.aws/karpenter/controller:1.8.0, env: [{name: TOKEN, value: secret}, "+variables+"]"),
		"arguments": deployment("karpenter", "args: [--feature-gates, NodeRepair=true, --interruption-queue=q, -reserved-enis=1], env: [{name: RESERVED_ENIS, value: '2'}]"),
		"ConfigMaps": object("ConfigMap", "c", "data: {FEATURE_GATES: NodeRepair=true, RESERVED_ENIS: '1', queue: q}") +
			deployment("karpenter", "envFrom: [{configMapRef: {name: c}}], env: [{name: INTERRUPTION_QUEUE, valueFrom: {configMapKeyRef: {name: c, key: queue}}}]"),
		"values":              values,
		"values as variables": "{controller: {env: [" + variables + "]}}",
		"an umbrella chart":   "{karpenter: " + values + "}",
		"Flux":                object("HelmRelease", "r", "spec: {chart: {spec: {chart: karpenter}}, values: "+values+"}"),
		"K3s":                 object("HelmChart", "r", "spec: {chart: 'oci://public.ecr.aws/karpenter/karpenter', valuesContent: '"+values+"'}"),
		"Argo CD":             object("Application", "a", "spec: {source: {chart: karpenter, helm: {values: '"+values+"'}}}"),
		"Argo CD's parameters": object("ApplicationSet", "a", "spec: {template: {spec: {sources: [{chart: karpenter, helm: {valuesObject: {settings: {reservedENIs: 1}}, "+
			"parameters: [{name: settings.featureGates.nodeRepair, value: 'true'}, {name: settings.interruptionQueue, value: q}]}}]}}}"),
	} {
		g := NewWithT(t)
		settings, warnings := read(text + "\n" + deployment("web", "env: [{name: FEATURE_GATES, value: Other=true}]"))
		g.Expect(settings).To(Equal(map[string]string{"NodeRepair": "true", "interruption-queue": "q", "reserved-enis": "1"}), name)
		g.Expect(warnings).To(BeEmpty(), name)
	}
}

func TestWhatCannotBeKnownIsWarnedOf(t *testing.T) {
	for text, want := range map[string]string{
		deployment("karpenter", "envFrom: [{secretRef: {name: s}}]"):                                       "envFrom",
		deployment("karpenter", "env: [{name: FEATURE_GATES, valueFrom: {secretKeyRef: {name: s}}}]"):      "valueFrom of FEATURE_GATES",
		object("HelmRelease", "r", "spec: {chartRef: {name: karpenter}, valuesFrom: [{name: elsewhere}]}"): "valuesFrom",
		object("Application", "a", "spec: {source: {chart: karpenter, helm: {valueFiles: [prod.yaml]}}}"):  "valueFiles",
		"settings: {featureGates: {nodeRepair: true}}\n---\nsettings: {featureGates: {nodeRepair: false}}": `NodeRepair is "true" in files:1 and "false" in files:3`,
	} {
		_, warnings := read(text)
		NewWithT(t).Expect(warnings).To(ConsistOf(ContainSubstring(want)))
	}
}
