package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	strictjson "sigs.k8s.io/json"
)

// ErrUnknownField is the cause of Decode's error for a field that the type does not have.
var ErrUnknownField = errors.New("unknown field; check its spelling and indentation")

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
	path, cause := culprit(d.Object, err, func(value any) error { return decode(value, reflect.New(reflect.TypeOf(into).Elem()).Interface()) })
	return d.Errorf(path, "%w", cause)
}

func decode(value, into any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	unknown, err := strictjson.UnmarshalStrict(text, into)
	if err == nil && len(unknown) > 0 {
		return ErrUnknownField
	}
	return err
}

// culprit narrows a value down to the part that fails by itself, since a decoder's own errors often name no place.
// try decodes a document that has nothing but its argument, in the place of the value.
func culprit(value any, err error, try func(any) error) (path []string, cause error) {
	fails := func(again error) bool { return again != nil && again.Error() == err.Error() }
	if fields, ok := value.(map[string]any); ok && !fails(try(map[string]any{})) {
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if alone := func(v any) error { return try(map[string]any{key: v}) }; fails(alone(fields[key])) {
				path, cause = culprit(fields[key], err, alone)
				return append([]string{key}, path...), cause
			}
		}
	}
	if items, ok := value.([]any); ok && !fails(try([]any{})) {
		alone := func(v any) error { return try([]any{v}) }
		if i := slices.IndexFunc(items, func(item any) bool { return fails(alone(item)) }); i >= 0 {
			path, cause = culprit(items[i], err, alone)
			return append([]string{strconv.Itoa(i)}, path...), cause
		}
	}
	return nil, explain(value, err, try)
}

// shapes are YAML's names for Go's kinds.
var shapes = map[reflect.Kind]string{
	reflect.String: "text", reflect.Bool: "true or false", reflect.Float64: "a number", reflect.Int: "a whole number", reflect.Int32: "a whole number",
	reflect.Int64: "a whole number", reflect.Slice: "a list", reflect.Map: "a mapping", reflect.Struct: "a mapping",
}

// explain speaks of YAML where the decoder speaks of Go.
func explain(value any, err error, try func(any) error) error {
	text, isText := value.(string)
	given, kind := fmt.Sprint(value), reflect.ValueOf(value).Kind()
	isScalar := kind != reflect.Map && kind != reflect.Slice
	if isText {
		given = fmt.Sprintf("%.60q", text)
	} else if !isScalar {
		given = shapes[kind]
	}
	switch mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err); {
	case errors.Is(err, ErrUnknownField):
		return err
	case template.MatchString(text):
		return unrendered(template.FindString(text))
	case try("1h30m") == nil && try("soon") != nil:
		return fmt.Errorf("cannot be %s: a duration has the units s, m and h, as in 90s, 5m, 1h30m or 24h", given)
	case mismatch == nil || shapes[mismatch.Type.Kind()] == "":
		return fmt.Errorf("cannot be %s: %w", given, err)
	case mismatch.Type.Kind() == reflect.String && isScalar:
		return fmt.Errorf("must be text, not %s; put it in quotes", given)
	default:
		return fmt.Errorf("must be %s, not %s", shapes[mismatch.Type.Kind()], given)
	}
}
