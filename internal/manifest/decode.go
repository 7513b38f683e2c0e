package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	strictjson "sigs.k8s.io/json"
)

// ErrUnknownField is the cause of Decode's error for a field that the type does not have.
var ErrUnknownField = errors.New("unknown field")

// Decode fills the struct that into points to, by its JSON tags. Its error names the first field that is unknown or
// has a wrong value. If that is an ErrUnknownField, all the known fields were filled.
func (d Document) Decode(into any) error {
	if d.Object == nil {
		return d.Errorf(nil, "expected lines of the form key: value")
	}
	err := decode(d.Object, into)
	if err == nil {
		return nil
	}
	sameFault := func(value any) bool {
		again := decode(value, reflect.New(reflect.TypeOf(into).Elem()).Interface())
		return again != nil && errors.Is(again, ErrUnknownField) == errors.Is(err, ErrUnknownField) && (errors.Is(err, ErrUnknownField) || again.Error() == err.Error())
	}
	path, value := culprit(d.Object, sameFault)
	if text, ok := value.(string); ok && template.MatchString(text) && !errors.Is(err, ErrUnknownField) {
		err = unrendered(template.FindString(text))
	}
	return d.Errorf(path, "%w", explain(err, value))
}

func decode(value, into any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	unknown, err := strictjson.UnmarshalStrict(text, into)
	if err == nil && len(unknown) > 0 {
		return fmt.Errorf("%w; check its spelling and indentation", ErrUnknownField)
	}
	return err
}

// culprit narrows a value down to the part that fails by itself. A decoder's own errors often name no place.
func culprit(value any, fails func(any) bool) (path []string, part any) {
	switch container := value.(type) {
	case map[string]any:
		if fails(map[string]any{}) {
			break
		}
		for _, key := range slices.Sorted(maps.Keys(container)) {
			if alone := func(v any) bool { return fails(map[string]any{key: v}) }; alone(container[key]) {
				path, part = culprit(container[key], alone)
				return append([]string{key}, path...), part
			}
		}
	case []any:
		if fails([]any{}) {
			break
		}
		for i, item := range container {
			if alone := func(v any) bool { return fails([]any{v}) }; alone(item) {
				path, part = culprit(item, alone)
				return append([]string{strconv.Itoa(i)}, path...), part
			}
		}
	}
	return nil, value
}

// explain speaks of YAML where the decoder speaks of Go.
func explain(err error, value any) error {
	if errors.Is(err, ErrUnknownField) || errors.Is(err, ErrTemplate) {
		return err
	}
	given := fmt.Sprintf("%.60q", fmt.Sprint(value))
	switch value.(type) {
	case map[string]any:
		given = "a mapping"
	case []any:
		given = "a list"
	case bool, int64, float64:
		given = fmt.Sprint(value)
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return fmt.Errorf("cannot be %s: %w", given, err)
	}
	wanted := "a whole number"
	switch kind := mismatch.Type.Kind(); {
	case kind == reflect.String && !strings.HasPrefix(given, "a "):
		return fmt.Errorf("must be text, not %s; put it in quotes", given)
	case kind == reflect.String:
		wanted = "text"
	case kind == reflect.Bool:
		wanted = "true or false"
	case kind == reflect.Slice:
		wanted = "a list"
	case kind == reflect.Map || kind == reflect.Struct:
		wanted = "a mapping"
	case kind == reflect.Float64:
		wanted = "a number"
	}
	return fmt.Errorf("must be %s, not %s", wanted, given)
}
