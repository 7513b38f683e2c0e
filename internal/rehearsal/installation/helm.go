package installation

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// IsHelmValues reports whether a document that is no manifest holds values for Karpenter's chart.
func IsHelmValues(d manifest.Document) bool { return !d.IsManifest() && chartValues(d.Object) != nil }

// chartValues returns the values for Karpenter's chart, which an umbrella chart has under that name, or else nil.
func chartValues(values map[string]any) map[string]any {
	for _, candidate := range []map[string]any{values, at(values, "karpenter")} {
		isSetting := func(key string) bool { return flagNamed(key) != "" || key == "clusterEndpoint" || key == "clusterName" }
		if lo.SomeBy(lo.Keys(at(candidate, "settings")), isSetting) ||
			lo.SomeBy(items(at(candidate, "controller"), "env"), func(v map[string]any) bool { return flagNamed(text(v["name"])) != "" }) {
			return candidate
		}
	}
	return nil
}

// readHelm reports whether a document holds values for Karpenter's chart: by themselves, in a HelmRelease of Flux,
// in an Application or ApplicationSet of Argo CD, or in a HelmChart of K3s.
func (r *reader) readHelm(d manifest.Document) (found bool) {
	switch spec := at(d.Object, "spec"); d.GetKind() {
	case "":
		return r.readValues(d.Object)
	case "HelmChart":
		return isKarpenter(text(spec["chart"])) && r.readValues(parse(spec["valuesContent"]))
	case "HelmRelease":
		if !isKarpenter(cmp.Or(text(at(spec, "chart", "spec")["chart"]), text(at(spec, "chartRef")["name"]))) {
			return false
		}
		for _, source := range items(spec, "valuesFrom") {
			data, _ := r.configMap(text(source["name"]))
			if values := data[cmp.Or(text(source["valuesKey"]), "values.yaml")]; values == nil || source["targetPath"] != nil {
				r.warnOfMissing("valuesFrom")
			} else {
				r.readValues(parse(values))
			}
		}
		r.readValues(at(spec, "values"))
		return true
	case "Application", "ApplicationSet":
		spec = lo.CoalesceMapOrEmpty(at(spec, "template", "spec"), spec)
		for _, source := range append(items(spec, "sources"), at(spec, "source")) {
			if isKarpenter(cmp.Or(text(source["chart"]), text(source["path"]))) && source["helm"] != nil {
				r.readArgoValues(at(source, "helm"))
				found = true
			}
		}
	}
	return found
}

func isKarpenter(chart string) bool {
	return strings.HasSuffix(strings.TrimSuffix(chart, "/"), "karpenter")
}

func (r *reader) readArgoValues(helm map[string]any) {
	if helm["valueFiles"] != nil && !lo.SomeBy(r.documents, IsHelmValues) {
		r.warnOfMissing("valueFiles")
	}
	r.readValues(lo.CoalesceMapOrEmpty(at(helm, "valuesObject"), parse(helm["values"])))
	for _, parameter := range items(helm, "parameters") {
		setting, isSetting := strings.CutPrefix(strings.TrimPrefix(text(parameter["name"]), "karpenter."), "settings.")
		switch key, gate, nested := strings.Cut(setting, "."); {
		case isSetting && !nested:
			r.set(key, text(parameter["value"]))
		case isSetting && isGates(key):
			r.setGate(gate, text(parameter["value"]))
		}
	}
}

func isGates(key string) bool { return flagNamed(key) == gatesFlag || flagNamed(key) == awsGatesFlag }

func (r *reader) readValues(values map[string]any) bool {
	values = chartValues(values)
	for key, value := range at(values, "settings") {
		if gates, isMapping := value.(map[string]any); isMapping && isGates(key) {
			for gate, on := range gates {
				if on != nil {
					r.setGate(gate, text(on))
				}
			}
		} else if value != nil && !isMapping {
			r.set(key, text(value))
		}
	}
	r.readContainer(at(values, "controller"))
	return values != nil
}

// parse reads values that are given as text. Those that are no YAML are none, and Helm would refuse them.
func parse(values any) (parsed map[string]any) {
	_ = yaml.Unmarshal([]byte(text(values)), &parsed)
	return parsed
}

func text(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}
