package fleet

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// fields is a mapping in a manifest. Manifests stay untyped, since Go's types would lose such things as `reasons: []`.
// What is missing or has another shape reads as empty, and is left for decoding to complain of.
type fields = map[string]any

func valueAt(from fields, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(from, path...)
	return value
}

func mappingAt(from fields, path ...string) fields {
	mapping, _ := valueAt(from, path...).(fields)
	return mapping
}

func textAt(from fields, path ...string) string {
	text, _ := valueAt(from, path...).(string)
	return text
}

func mappingsAt(from fields, path ...string) []fields {
	list, _ := valueAt(from, path...).([]any)
	return lo.FilterMap(list, func(item any, _ int) (fields, bool) {
		mapping, ok := item.(fields)
		return mapping, ok
	})
}

// put makes the mappings on the way.
func put(into fields, value any, path ...string) {
	for _, key := range path[:len(path)-1] {
		if mappingAt(into, key) == nil {
			into[key] = fields{}
		}
		into = mappingAt(into, key)
	}
	into[path[len(path)-1]] = value
}

func drop(from fields, keys ...string) {
	for _, key := range keys {
		delete(from, key)
	}
}

func digest(value any) string {
	return fmt.Sprintf("%.5x", sha256.Sum256(lo.Must(json.Marshal(value)))) // it was read from YAML as JSON
}
