package snapshot

import (
	"bytes"
	"cmp"
	_ "embed" // for the allowed fields
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/installation"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// allowed names the fields that are kept of a mapping, or of each in a list. The empty one keeps all.
type allowed map[string]allowed

var (
	//go:embed fields.yaml
	fieldsYAML []byte
	fields     = func() (byKind allowed) {
		lo.Must0(yaml.UnmarshalStrict(fieldsYAML, &byKind))
		return byKind
	}()

	// annotations are kept if their value is a plainValue, which is a switch, a number or a duration.
	annotations = []string{
		"karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-repair", "karpenter.sh/disruption-cost", "controller.kubernetes.io/pod-deletion-cost",
		"storageclass.kubernetes.io/is-default-class", "sawhorse.test/ready-seconds", "sawhorse.test/run-seconds", "sawhorse.test/shutdown-seconds",
	}
	plainValue = regexp.MustCompile(`^(true|false|(-?[0-9.]{1,10}(ms|s|m|h)?){1,3})$`)
	gateName   = regexp.MustCompile(`^[A-Za-z]+$`)
)

// reduce returns all that a snapshot holds of an object.
func reduce(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	kind := object.GetKind()
	if strings.HasSuffix(kind, "NodeClass") {
		kind = "NodeClass"
	}
	reduced := &unstructured.Unstructured{Object: fields[kind].pick(object.Object).(map[string]any)}
	reduced.SetGroupVersionKind(object.GroupVersionKind())
	switch kind {
	case "NodeClass":
		annotate(reduced, fleet.SpecDigestsAnnotation, fleet.SpecDigests(object))
	case "NodePool":
		digested, path := object.DeepCopy(), []string{"spec", "template", "metadata", "annotations"}
		fleet.DigestTemplateAnnotations(digested)
		if values, found, _ := unstructured.NestedMap(digested.Object, path...); found {
			return reduced, unstructured.SetNestedMap(reduced.Object, values, path...)
		}
	case "Namespace":
		// These would refuse the pods, which have lost their security contexts.
		reduced.SetLabels(lo.OmitBy(reduced.GetLabels(), func(key, _ string) bool { return strings.HasPrefix(key, "pod-security.kubernetes.io/") }))
	case "Deployment":
		return reduced, addSettings(reduced, object)
	}
	return reduced, nil
}

func annotate(object *unstructured.Unstructured, key, value string) {
	object.SetAnnotations(lo.Assign(object.GetAnnotations(), map[string]string{key: value}))
}

// pick returns what is allowed of a value. Of some fields that is less than their names say.
func (a allowed) pick(value any) any {
	if list, isList := value.([]any); isList {
		return lo.Map(list, func(item any, _ int) any { return a.pick(item) })
	}
	if len(a) == 0 {
		return value
	}
	given, _ := value.(map[string]any)
	picked := map[string]any{}
	for name, below := range a {
		switch inner, _ := given[name].(map[string]any); {
		case given[name] == nil:
		case name == "annotations":
			picked[name] = lo.PickBy(lo.PickByKeys(inner, annotations), func(_ string, value any) bool { return plainValue.MatchString(fmt.Sprint(value)) })
			if len(picked[name].(map[string]any)) == 0 {
				delete(picked, name)
			}
		default:
			picked[name] = below.pick(given[name])
		}
	}
	// Of a command, a container's or a hook's, only the time that it sleeps is kept.
	if lo.HasKey(a, "command") {
		delete(picked, "command")
		if sleep := fleet.Sleeps(given); sleep > 0 {
			picked["command"] = []any{"sleep", strconv.FormatFloat(sleep.Seconds(), 'f', -1, 64)}
		}
	}
	return picked
}

// addSettings gives Karpenter's Deployment those of its settings that a rehearsal reads, as variables. It leaves any other alone.
func addSettings(reduced, whole *unstructured.Unstructured) error {
	text, err := whole.MarshalJSON()
	if err != nil {
		return err
	}
	documents, err := manifest.Read(whole.GetName(), bytes.NewReader(text))
	if err != nil {
		return err
	}
	var notes report.Notes
	karpenter := installation.Read(documents, &notes)
	if len(karpenter.Places) == 0 {
		return nil
	}
	var gates []string
	for _, name := range slices.Sorted(maps.Keys(karpenter.Gates)) {
		if on, err := strconv.ParseBool(karpenter.Gates[name].Value); err == nil && gateName.MatchString(name) {
			gates = append(gates, fmt.Sprintf("%s=%t", name, on))
		}
	}
	env := []any{map[string]any{"name": "FEATURE_GATES", "value": strings.Join(gates, ",")}}
	for _, flag := range slices.Sorted(maps.Keys(karpenter.Flags)) {
		value := karpenter.Flags[flag].Value
		if flag == "interruption-queue" && value != "" { // all that counts is that there is one
			value = "not-in-the-snapshot"
		}
		env = append(env, map[string]any{"name": strings.ToUpper(strings.ReplaceAll(flag, "-", "_")), "value": value})
	}
	containers, _, _ := unstructured.NestedFieldNoCopy(reduced.Object, "spec", "template", "spec", "containers")
	first := containers.([]any)[0].(map[string]any) // Karpenter was found in one of them
	first["env"], first["image"] = env, "karpenter/controller:"+cmp.Or(karpenter.Release, "unknown")
	if len(notes.Warnings) > 0 { // so that the rehearsal too warns of settings that it cannot see
		first["envFrom"] = []any{map[string]any{"configMapRef": map[string]any{"name": "not-in-the-snapshot"}}}
	}
	return nil
}
