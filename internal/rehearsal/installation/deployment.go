package installation

import (
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

var (
	controllerImage = regexp.MustCompile(`(^|/)karpenter/controller[:@]`)
	releaseTag      = regexp.MustCompile(`:v?(\d+\.\d+\.\d+)`)
)

// readDeployment reports whether a document is Karpenter's Deployment.
func (r *reader) readDeployment(d manifest.Document) bool {
	if d.GetKind() != "Deployment" {
		return false
	}
	containers := items(at(d.Object, "spec", "template", "spec"), "containers")
	controller, found := lo.Find(containers, func(c map[string]any) bool {
		return controllerImage.MatchString(text(c["image"])) || lo.SomeBy(items(c, "env"), func(v map[string]any) bool { return v["name"] == "KARPENTER_SERVICE" })
	})
	if !found {
		if len(containers) == 0 || d.GetName() != "karpenter" && d.GetLabels()["app.kubernetes.io/name"] != "karpenter" {
			return false
		}
		controller = containers[0]
	}
	if tag := releaseTag.FindStringSubmatch(text(controller["image"])); tag != nil {
		r.release = tag[1]
	}
	r.readContainer(controller)
	return true
}

// readContainer goes in the order in which the sources override each other. It decodes no Container, since other
// fields may still be templates.
func (r *reader) readContainer(container map[string]any) {
	for _, source := range items(container, "envFrom") {
		data, found := r.configMap(text(at(source, "configMapRef")["name"]))
		if !found {
			r.warnOfMissing("envFrom")
		}
		for name, value := range data {
			r.set(name, text(value))
		}
	}
	for _, variable := range items(container, "env") {
		name, reference := text(variable["name"]), at(variable, "valueFrom", "configMapKeyRef")
		data, _ := r.configMap(text(reference["name"]))
		switch value, found := data[text(reference["key"])]; {
		case variable["valueFrom"] == nil:
			r.set(name, text(variable["value"]))
		case found:
			r.set(name, text(value))
		case flagNamed(name) != "":
			r.warnOfMissing("the valueFrom of " + name)
		}
	}
	command, _ := container["command"].([]any)
	args, _ := container["args"].([]any)
	words := lo.Map(slices.Concat(command, args), func(word any, _ int) string { return text(word) })
	for i, word := range words {
		name, value, joined := strings.Cut(word, "=")
		switch next := lo.NthOr(words, i+1, "-"); {
		case !strings.HasPrefix(name, "-"):
		case joined:
			r.set(name, value)
		case strings.HasPrefix(next, "-"):
			r.set(name, "true")
		default:
			r.set(name, next)
		}
	}
}

func (r *reader) configMap(name string) (data map[string]any, found bool) {
	d, found := lo.Find(r.documents, func(d manifest.Document) bool { return d.GetKind() == "ConfigMap" && d.GetName() == name })
	if !found {
		return nil, false
	}
	return at(d.Object, "data"), true
}

// at returns the mapping at a path, or nil.
func at(fields map[string]any, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	mapping, _ := value.(map[string]any)
	return mapping
}

// items returns the mappings in the list under a key.
func items(fields map[string]any, key string) []map[string]any {
	list, _ := fields[key].([]any)
	return lo.FilterMap(list, func(item any, _ int) (map[string]any, bool) {
		mapping, ok := item.(map[string]any)
		return mapping, ok
	})
}
