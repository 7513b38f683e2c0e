package timeline

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime"
)

// fields are the values in an object, by path.
type fields map[string]string

// noise changes with every write, or says what the timeline shows anyway.
var noise = []string{"apiVersion", "resourceVersion", "uid", "observedGeneration", "lastHeartbeatTime", "lastProbeTime", "lastTransitionTime"}

func flatten(object runtime.Object) fields {
	f := fields{}
	f.add("", lo.Must(runtime.DefaultUnstructuredConverter.ToUnstructured(object))) // it was decoded from JSON
	delete(f, "kind")
	return f
}

func (f fields) add(path string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, child := range value {
			if !slices.Contains(noise, key) {
				f.add(strings.TrimPrefix(path+"."+key, "."), child)
			}
		}
	case []any:
		f.addList(path, value)
	default:
		f[path] = fmt.Sprint(value)
	}
}

// addList names conditions, taints and the like, so that removing one does not seem to change all after it.
func (f fields) addList(path string, list []any) {
	taken := map[string]bool{}
	for i, element := range list {
		object, isObject := element.(map[string]any)
		if !isObject {
			f[path] = fmt.Sprint(list)
			return
		}
		field, _ := lo.Find([]string{"type", "key", "name"}, func(field string) bool { return object[field] != nil })
		name, _ := object[field].(string)
		if name == "" || taken[name] {
			name += strconv.Itoa(i)
		}
		taken[name] = true
		if len(object) > 1 {
			object = lo.OmitByKeys(object, []string{field})
		}
		f.add(path+"["+name+"]", object)
	}
}

// since lists the differences, a line to each, marked + for new, - for removed and ~ for changed.
func (f fields) since(before fields) string {
	var lines []string
	for _, path := range slices.Sorted(maps.Keys(lo.Assign(before, f))) {
		switch old, now := before[path], f[path]; {
		case old == now:
		case old == "":
			lines = append(lines, fmt.Sprintf("+ %s: %s", path, now))
		case now == "":
			lines = append(lines, fmt.Sprintf("- %s: %s", path, old))
		default:
			lines = append(lines, fmt.Sprintf("~ %s: %s → %s", path, old, now))
		}
	}
	return strings.Join(lines, "\n")
}
